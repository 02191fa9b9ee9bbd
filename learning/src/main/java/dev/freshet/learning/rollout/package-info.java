/** Canary rollout: which version actors are given, and the trials that decide it. */
package dev.freshet.learning.rollout;
