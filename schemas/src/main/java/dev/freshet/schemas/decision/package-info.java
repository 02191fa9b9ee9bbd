/** Bandit decisions, their rewards, and the encoding of their features. */
package dev.freshet.schemas.decision;
