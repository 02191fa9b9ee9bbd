/**
 * Runs Freshet's learning job in the current JVM. {@link dev.freshet.runtime.TrainingRun} trains
 * online, and {@link dev.freshet.runtime.OfflineRun} trains on recorded steps:
 *
 * <pre>{@code
 * LearnerConfig config = ConfigLoader.load(Path.of("cartpole-dqn.yaml"));
 * RunOptions options = RunOptions.builder().outputDirectory(Path.of("runs/demo")).build();
 * RunSummary summary = TrainingRun.start(config, options).awaitCompletion();
 * }</pre>
 *
 * <p>This module prints nothing, installs no signal handlers, and logs through the application's
 * SLF4J provider. Invalid input raises {@link dev.freshet.schemas.InputException}, and any other
 * failure raises {@link dev.freshet.client.FailureException}. The embedded Kafka broker halts the
 * JVM if it cannot write its log, so a run fails first when its disk has less than 16 MiB free.
 *
 * <p>No JVM options are required. {@code --enable-native-access=ALL-UNNAMED} and {@code
 * --sun-misc-unsafe-memory-access=allow} suppress the JVM's warnings about PyTorch and Flink.
 */
package dev.freshet.runtime;
