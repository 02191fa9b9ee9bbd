/**
 * Benchmarks of the Kafka and Flink pipeline: ingestion, scaling, recovery, startup and overhead.
 */
package dev.freshet.benchmarks.pipeline;
