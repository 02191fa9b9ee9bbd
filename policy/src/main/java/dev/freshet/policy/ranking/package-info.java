/** Scores candidates with a sparse Bayesian model, and ranks them with exploration. */
package dev.freshet.policy.ranking;
