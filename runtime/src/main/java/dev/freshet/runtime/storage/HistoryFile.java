package dev.freshet.runtime.storage;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.freshet.client.Topics;
import dev.freshet.cluster.KafkaClientProvider;
import dev.freshet.dashboard.model.DashboardState;
import dev.freshet.schemas.InputException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;

/**
 * Encodes and reads {@code history.json}: a finished run's time series, from which a report can be
 * made without the Kafka log.
 */
public final class HistoryFile {
  private static final int FORMAT = 1;

  private HistoryFile() {}

  public static byte[] encode(ObjectNode run) {
    ObjectNode file = JsonNodeFactory.instance.objectNode().put("format", FORMAT);
    return file.set("run", run).toString().getBytes(UTF_8);
  }

  /**
   * Reads a run's history file or, if it has none, rebuilds the history from the run's events
   * topic.
   */
  public static ObjectNode readOrRebuild(RunDirectory directory, KafkaClientProvider kafkaClients) {
    if (Files.exists(directory.getHistoryFile())) {
      return readVerified(directory);
    }
    String policy = directory.readConfig().policy();
    Topics topics = directory.resolveTopics(kafkaClients);
    return DashboardState.readFromLog(
            topics, directory.resolveLogAddress(kafkaClients, topics.events()))
        .getRunReport(policy)
        .orElseThrow(() ->
            new InputException(
                directory + " has no progress reports, because its learner has not started"));
  }

  static ObjectNode readVerified(RunDirectory directory) {
    ObjectNode history = read(directory.getHistoryFile());
    directory.verifyFile(directory.getHistoryFile());
    return history;
  }

  private static ObjectNode read(Path file) {
    try {
      JsonNode stored = new ObjectMapper().readTree(file.toFile());
      if (stored.path("format").asInt() > FORMAT) {
        throw new InputException(
            file + ": format " + stored.get("format") + " needs a newer Freshet");
      }
      if (stored.path("run") instanceof ObjectNode run && run.has("curves")) {
        return run;
      }
    } catch (IOException e) {
      throw createCorruptFileException(file, e);
    }
    throw createCorruptFileException(file, new IOException("key run.curves is missing"));
  }

  private static InputException createCorruptFileException(Path file, IOException cause) {
    return new InputException(
        file + " cannot be read; delete it, and the run's Kafka log will be read instead", cause);
  }
}
