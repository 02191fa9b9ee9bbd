/**
 * Kafka access shared by all modules: client configuration, topic provisioning and inspection, and
 * partition readers.
 */
package dev.freshet.client.kafka;
