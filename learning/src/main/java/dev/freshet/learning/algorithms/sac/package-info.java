/** Soft actor-critic, for continuous and hybrid action spaces. */
package dev.freshet.learning.algorithms.sac;
