/**
 * The public API for applications: {@link dev.freshet.client.Actor} and {@link
 * dev.freshet.client.Client} for environments, and {@link dev.freshet.client.Decider} and {@link
 * dev.freshet.client.Rewards} for contextual bandits. It depends on the policy module and the Kafka
 * clients, but not on DJL or Flink.
 */
package dev.freshet.client;
