package dev.freshet.learning.admission;

/**
 * The classification of a chunk. Every received step has exactly one. Checkpoints depend on the
 * order of the constants, and journals on their names.
 */
public enum AdmissionResult {
  ADMITTED,
  STALE,
  DUPLICATE,
  INVALID
}
