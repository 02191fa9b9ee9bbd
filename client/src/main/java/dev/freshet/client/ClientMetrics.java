package dev.freshet.client;

import java.time.Duration;
import java.util.Optional;
import java.util.OptionalLong;

/**
 * A snapshot of a client's state. A decision or a reward counts as one step, and the actors of one
 * {@link Client} share their counts.
 *
 * @param weightsVersion the version of the weights in use, or empty if there are none
 * @param weightsAge the time since those weights arrived, or since they were written to the cache
 * @param usingCachedWeights whether they were read from the cache
 * @param fallbackCount the number of fallback actions returned
 * @param pendingStepCount the number of steps that Kafka has not acknowledged
 * @param spooledStepCount the number of pending steps that are in the spool
 * @param deliveredStepCount the number of steps that Kafka has acknowledged
 */
public record ClientMetrics(
    OptionalLong weightsVersion,
    Optional<Duration> weightsAge,
    boolean usingCachedWeights,
    long fallbackCount,
    long pendingStepCount,
    long spooledStepCount,
    long deliveredStepCount) {}
