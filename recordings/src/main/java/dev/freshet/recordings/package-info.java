/**
 * Stored experience: recording files and ranges of Kafka topics, behind one {@link
 * dev.freshet.recordings.Recording} interface. It depends on the client, but not on Flink or the
 * learner.
 */
package dev.freshet.recordings;
