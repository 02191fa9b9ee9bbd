/** Implicit Q-learning, for offline reinforcement learning. */
package dev.freshet.learning.algorithms.iql;
