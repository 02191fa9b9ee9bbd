package dev.freshet.learning.diagnostics;

import java.util.Optional;

/**
 * The result of one check of this machine.
 *
 * @param name what was checked
 * @param detail what was found
 * @param remedy how to fix the problem; present exactly if the check failed
 */
public record CheckResult(String name, String detail, Optional<String> remedy) {
  static CheckResult createSuccess(String name, String detail) {
    return new CheckResult(name, detail, Optional.empty());
  }

  static CheckResult createFailure(String name, String detail, String remedy) {
    return new CheckResult(name, detail, Optional.of(remedy));
  }

  public boolean hasPassed() {
    return remedy.isEmpty();
  }
}
