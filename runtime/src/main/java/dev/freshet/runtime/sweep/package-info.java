/** The trials of a hyperparameter sweep, their stored state, and their results. */
package dev.freshet.runtime.sweep;
