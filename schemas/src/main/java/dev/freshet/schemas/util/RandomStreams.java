package dev.freshet.schemas.util;

import java.util.SplittableRandom;

/** Reproducible random streams, each determined by a seed, a stream name and a counter. */
public final class RandomStreams {
  private RandomStreams() {}

  /**
   * Creates the generator at index {@code counter} of a stream. {@code streamName} is hashed into
   * the seed, so renaming a stream changes training results.
   */
  public static SplittableRandom createGenerator(long seed, String streamName, long counter) {
    return new SplittableRandom(mixBits(mixBits(mixBits(seed) + streamName.hashCode()) + counter));
  }

  private static long mixBits(long value) {
    return new SplittableRandom(value).nextLong();
  }
}
