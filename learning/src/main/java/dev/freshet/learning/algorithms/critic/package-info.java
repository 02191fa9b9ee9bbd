/** The ensemble of Q-functions that SAC and IQL share. */
package dev.freshet.learning.algorithms.critic;
