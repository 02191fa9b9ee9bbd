package dev.freshet.runtime;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.random.RandomGenerator;

/** The ways in which a disk, a power failure or an incomplete copy damages a file. */
enum FileDamage {
  ZEROED,
  TRUNCATED,
  FLIPPED,
  MISSING;

  private static final int BLOCK_BYTES = 4096;

  /** Damages {@code file} at a random position, and deletes it if that would change nothing. */
  void applyTo(Path file, RandomGenerator random) throws IOException {
    byte[] original = Files.readAllBytes(file);
    byte[] damaged = original.clone();
    if (original.length > 0) {
      int index = random.nextInt(original.length);
      switch (this) {
        case ZEROED ->
            Arrays.fill(damaged, index, Math.min(damaged.length, index + BLOCK_BYTES), (byte) 0);
        case TRUNCATED -> damaged = Arrays.copyOf(original, random.nextBoolean() ? index : 0);
        case FLIPPED -> damaged[index] ^= (byte) (1 << random.nextInt(Byte.SIZE));
        case MISSING -> {}
      }
    }
    if (Arrays.equals(damaged, original)) {
      Files.delete(file);
    } else {
      Files.write(file, damaged);
    }
  }
}
