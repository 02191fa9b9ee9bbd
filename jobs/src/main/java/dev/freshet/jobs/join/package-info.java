/** Joins decisions to their delayed rewards, and emits the results as transitions. */
package dev.freshet.jobs.join;
