/** Conversion of network outputs to actions, including exploration. */
package dev.freshet.policy.action;
