/** Flink sources for Kafka topics, with data loss detection, and for recordings. */
package dev.freshet.connectors.source;
