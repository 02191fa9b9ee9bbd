/**
 * Read-only access to Kafka topics, through a running broker or directly from its segment files.
 */
package dev.freshet.recordings.log;
