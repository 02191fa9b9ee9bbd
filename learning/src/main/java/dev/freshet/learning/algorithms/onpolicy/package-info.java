/** The actor-critic algorithms PPO and IMPALA. */
package dev.freshet.learning.algorithms.onpolicy;
