/**
 * The Flink job: {@link dev.freshet.jobs.LearningJob} builds its graph from a {@link
 * dev.freshet.jobs.JobSpec}. The subpackages are internal.
 */
package dev.freshet.jobs;
