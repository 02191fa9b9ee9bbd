/** The learner operator: input buffering, scheduling, command dispatch and output fencing. */
package dev.freshet.jobs.learner;
