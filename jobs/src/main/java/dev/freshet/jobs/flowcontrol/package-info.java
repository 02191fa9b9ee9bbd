/** Credit-based flow control, which limits how far actors run ahead of the learner. */
package dev.freshet.jobs.flowcontrol;
