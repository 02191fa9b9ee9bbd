package dev.freshet.benchmarks.pipeline;

import com.fasterxml.jackson.databind.ObjectMapper;
import dev.freshet.benchmarks.harness.BenchmarkContext;
import dev.freshet.benchmarks.harness.SyntheticChunks;
import dev.freshet.benchmarks.harness.TimeSlicedProcess;
import dev.freshet.benchmarks.harness.Workload;
import dev.freshet.benchmarks.learner.StandaloneLearner;
import dev.freshet.broker.EmbeddedKafka;
import dev.freshet.schemas.codec.AvroCodec;
import dev.freshet.schemas.wire.Progress;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.DoubleSummaryStatistics;
import java.util.List;
import java.util.Locale;
import java.util.UUID;
import java.util.stream.Stream;

/**
 * Measures the overhead of {@code freshet replay} over a standalone learner, and import and export
 * throughput.
 */
public final class OfflineBenchmark {
  private static final int ROUND_COUNT = 3;

  private OfflineBenchmark() {}

  public static void measureTrainingOverhead(BenchmarkContext context)
      throws IOException, InterruptedException {
    measureTrainingOverhead(context, Workload.SAC, 16_000);
    measureTrainingOverhead(context, Workload.DQN64, 1_500_000);
  }

  private static void measureTrainingOverhead(
      BenchmarkContext context, Workload workload, int steps)
      throws IOException, InterruptedException {
    Path directory = context.createTempDirectory();
    String config =
        Files.writeString(directory.resolve("bench.yaml"), workload.createConfig().yaml())
            .toString();
    String recording =
        SyntheticChunks.writeRecording(
                workload.createConfig().general(), steps, directory.resolve("steps.avro"))
            .toString();
    Path standalonePolicy = directory.resolve("bare.safetensors");
    Path outputDirectory = context.createTempDirectory();
    List<TimeSlicedProcess> processes =
        TimeSlicedProcess.runRoundRobin(
            context.buildJavaCommand(
                StandaloneLearner.class, config, recording, standalonePolicy.toString()),
            context.buildFreshetCommand(
                List.of(
                    "replay", config, "--from", recording, "--out", outputDirectory.toString())));
    if (Files.mismatch(standalonePolicy, outputDirectory.resolve("policy.safetensors")) >= 0) {
      throw new IllegalStateException(
          "freshet replay and the standalone learner produced different policy files");
    }
    long[] trainingInterval =
        new ObjectMapper().readValue(processes.get(0).process.getInputStream(), long[].class);
    double standaloneSeconds =
        processes.get(0).getRunningSeconds(trainingInterval[0], trainingInterval[1]);
    // The last progress record is sent after the final checkpoint.
    Progress last =
        BenchmarkContext.readEvents(outputDirectory, AvroCodec.PROGRESS).stream()
            .reduce((older, newer) -> newer)
            .orElseThrow();
    double jobSeconds = processes.get(1).getRunningSeconds(last.getStarted(), last.getTime());
    double commandSeconds = processes.get(1).getRunningSeconds(0, Long.MAX_VALUE);
    String subject = workload.getTitle();
    context
        .results()
        .recordValue(subject, "Updates", "", (double) last.getUpdates())
        .recordValue(subject, "Bare learner", "s", standaloneSeconds)
        .recordValue(
            subject, "Overhead of the job", "%", 100 * (jobSeconds / standaloneSeconds - 1))
        .recordValue(
            subject,
            "Overhead of the whole command",
            "%",
            100 * (commandSeconds / standaloneSeconds - 1));
  }

  public static void measureImportExport(BenchmarkContext context) throws Exception {
    try (EmbeddedKafka kafka = new EmbeddedKafka(context.createTempDirectory(), 0)) {
      for (String extension : List.of("csv", "parquet")) {
        measureImportExport(context, kafka, Workload.DQN64, 1_000_000, extension);
        measureImportExport(context, kafka, Workload.SAC, 300_000, extension);
      }
    }
  }

  private static void measureImportExport(
      BenchmarkContext context,
      EmbeddedKafka kafka,
      Workload workload,
      int minRowCount,
      String extension)
      throws IOException, InterruptedException {
    Path directory = context.createTempDirectory();
    for (int rowCount : List.of(minRowCount, 10 * minRowCount)) {
      Path file =
          SyntheticChunks.writeRecording(
              workload.createConfig().general(), rowCount, directory.resolve("steps." + extension));
      Path config =
          Files.writeString(directory.resolve("bench.yaml"), workload.createConfig().yaml());
      String subject =
          String.format(
              Locale.ROOT,
              "%s, %s, %,d rows, %,d MB",
              workload.getTitle(),
              extension,
              rowCount,
              Files.size(file) / 1_000_000);
      List<String> topicOptions = List.of();
      for (int round = 0; round < ROUND_COUNT; round++) {
        topicOptions =
            List.of(
                "--config",
                config.toString(),
                "--kafka",
                kafka.getAddress(),
                "--prefix",
                "t" + UUID.randomUUID(),
                "--json");
        DoubleSummaryStatistics resident = new DoubleSummaryStatistics();
        BenchmarkContext.ProcessResult imported =
            context.runProcess(
                context.buildFreshetCommand(
                    Stream.concat(Stream.of("import", file.toString()), topicOptions.stream())
                        .toList()),
                process -> resident.accept(BenchmarkContext.readMemoryMegabytes(process, "VmHWM")));
        context
            .results()
            .recordValue(subject, "Time", "s", imported.seconds())
            .recordValue(subject, "Import", "rows/s", rowCount / imported.seconds())
            .recordValue(subject, "Peak resident", "MB", resident.getMax());
      }
      Path exportedFile = directory.resolve("back." + extension);
      double exportSeconds =
          context
              .runProcess(
                  context.buildFreshetCommand(
                      Stream.concat(
                              Stream.of("export", "--force", "--to", exportedFile.toString()),
                              topicOptions.stream())
                          .toList()))
              .seconds();
      if (Files.mismatch(file, exportedFile) >= 0) {
        throw new IllegalStateException("the exported file differs from the imported file " + file);
      }
      Files.delete(exportedFile);
      context.results().recordValue(subject, "Export", "rows/s", rowCount / exportSeconds);
      Files.delete(file);
    }
  }
}
