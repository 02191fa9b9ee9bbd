/** At-least-once Flink sinks for a job's Kafka topics. */
package dev.freshet.connectors.sink;
