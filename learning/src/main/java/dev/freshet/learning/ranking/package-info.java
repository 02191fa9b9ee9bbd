/** The sparse Bayesian model that a bandit with candidates learns. It does not use DJL. */
package dev.freshet.learning.ranking;
