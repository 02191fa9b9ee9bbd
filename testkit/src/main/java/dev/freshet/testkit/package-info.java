/**
 * Support for tests that run the learning job on a Flink MiniCluster against an embedded Kafka
 * broker. Start with {@link dev.freshet.testkit.JobHarness}.
 */
package dev.freshet.testkit;
