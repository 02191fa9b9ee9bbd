/**
 * The learner: a deterministic state machine over chunks and commands, with no clock. Start with
 * {@link dev.freshet.learning.Learner} and {@link dev.freshet.learning.LearnerConfig}. Depends on
 * the policy module and DJL, but not on Flink or Kafka.
 */
package dev.freshet.learning;
