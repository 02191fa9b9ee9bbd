/**
 * Submits the learning job to a Flink session cluster. The entry point is {@link
 * dev.freshet.runtime.remote.JobSubmitter}.
 */
package dev.freshet.runtime.remote;
