/** Two-player games, Monte Carlo tree search and self-play. */
package dev.freshet.environments.games;
