/**
 * Publishes weights, progress reports and metrics. Depends on time, and never modifies a learner.
 */
package dev.freshet.jobs.reporting;
