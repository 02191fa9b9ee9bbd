/**
 * Evaluates a trained policy: in an environment, against an opponent in a game, or on logged
 * decisions.
 */
package dev.freshet.runtime.evaluation;
