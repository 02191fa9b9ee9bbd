package dev.freshet.learning.rollout;

/** The conclusion of a screening or a trial, with a clause that gives its evidence. */
public record Verdict(Type type, String reason) {
  /** How the candidate compares with the stable version. */
  public enum Type {
    PASSED,
    REJECTED,
    INCONCLUSIVE
  }
}
