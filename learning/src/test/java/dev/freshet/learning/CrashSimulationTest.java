package dev.freshet.learning;

import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

class CrashSimulationTest {
  @Execution(ExecutionMode.CONCURRENT)
  @ParameterizedTest(name = "{index}")
  @MethodSource("dev.freshet.learning.InputFixtures#getAllConfigs")
  void producesIdenticalStateWhenRestoredAtAnyRecord(LearnerConfig config) {
    CrashSimulation.check(config);
  }
}
