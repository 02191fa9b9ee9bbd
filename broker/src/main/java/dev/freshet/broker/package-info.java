/** A Kafka broker that runs in this JVM, for local runs and for tests. */
package dev.freshet.broker;
