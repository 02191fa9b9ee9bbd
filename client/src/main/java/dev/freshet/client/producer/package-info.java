/**
 * Ordered delivery of chunks and rewards to Kafka, with buffering in memory and on disk during an
 * outage.
 */
package dev.freshet.client.producer;
