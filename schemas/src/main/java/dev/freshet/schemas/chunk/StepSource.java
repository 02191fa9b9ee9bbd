package dev.freshet.schemas.chunk;

import java.util.stream.Stream;

/** The origin of a step's action. */
public enum StepSource {
  POLICY(0),
  /** A human or a script overrode the policy's action. */
  INTERVENTION(1),
  DEMONSTRATION(2);

  /** The value persisted in a chunk's {@code source} column. */
  final byte code;

  StepSource(int code) {
    this.code = (byte) code;
  }

  static StepSource fromCode(byte code) {
    return Stream.of(values()).filter(source -> source.code == code).findFirst().orElse(POLICY);
  }
}
