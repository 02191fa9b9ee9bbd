/** Reads Vowpal Wabbit's contextual-bandit logs as rankings with one position. */
package dev.freshet.recordings.vw;
