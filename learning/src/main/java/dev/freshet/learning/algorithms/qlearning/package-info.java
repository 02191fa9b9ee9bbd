/** DQN and R2D2. */
package dev.freshet.learning.algorithms.qlearning;
