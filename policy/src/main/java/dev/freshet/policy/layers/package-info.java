/** The layer types of a policy file, with their forward pass in plain Java. */
package dev.freshet.policy.layers;
