package dev.freshet.dashboard;

import static dev.freshet.testkit.Await.waitUntil;
import static dev.freshet.testkit.SharedClusterExtension.allocateTopics;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.freshet.client.Topics;
import dev.freshet.dashboard.model.DashboardPoller;
import dev.freshet.dashboard.model.DashboardState;
import dev.freshet.dashboard.output.DashboardServer;
import dev.freshet.recordings.log.LogReader;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.testkit.JobHarness;
import dev.freshet.testkit.TestRecords;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.net.URI;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** The tests that need a browser are in the Python test suite. */
class DashboardITCase {
  private static String sendRequest(DashboardServer server, String request, String host)
      throws IOException {
    try (Socket socket =
        new Socket(InetAddress.getLoopbackAddress(), URI.create(server.getUrl()).getPort())) {
      socket
          .getOutputStream()
          .write((request + " HTTP/1.1\r\nHost: " + host + "\r\n\r\n").getBytes(UTF_8));
      return new BufferedReader(new InputStreamReader(socket.getInputStream(), UTF_8)).readLine();
    }
  }

  @Test
  void acceptsOnlyGetRequestsWithLocalHostHeader() throws Exception {
    Topics topics = allocateTopics();
    DashboardPoller poller = new DashboardPoller(topics, new DashboardState(topics));
    try (DashboardServer server =
        new DashboardServer(
            poller, new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), Optional.empty())) {
      assertThat(sendRequest(server, "GET /", "localhost:9")).contains(" 200");
      assertThat(sendRequest(server, "GET /states?p", "127.0.0.1")).contains(" 200");
      assertThat(sendRequest(server, "GET /states?p", "localhost.example")).contains(" 403");
      assertThat(sendRequest(server, "POST /", "localhost")).contains(" 405");
      assertThat(sendRequest(server, "GET /../page.html", "localhost")).contains(" 404");
    } finally {
      poller.abort();
    }
  }

  private static long sumCounts(JsonNode counts) {
    return counts.valueStream().mapToLong(JsonNode::asLong).sum();
  }

  @Test
  void histogramCountsStepsByLagAndAdmissionResult() throws Exception {
    try (JobHarness harness = new JobHarness(TestRecords.createConfig("staleness.max_lag=50"))) {
      // Session "a" causes 96 updates, so session "b" has a policy lag of 96.
      Stream<Chunk> chunks =
          Stream.of(
                  TestRecords.generateChunks("p", "a", 400, OptionalLong.of(1000)),
                  TestRecords.generateChunks("p", "b", 80, OptionalLong.of(0)))
              .flatMap(List::stream);
      TestRecords.writeRecords(
          harness.topics, harness.topics.transitions(), "a", 1, chunks.map(Chunk::encode).toList());
      harness.awaitIdle(480);
      JsonNode lags =
          waitUntil(
              () ->
                  DashboardState.readFromLog(
                          harness.topics, new LogReader.BrokerAddress(harness.topics.kafka()))
                      .getRunReport("p")
                      .orElseThrow()
                      .get("lags"),
              histogram -> sumCounts(histogram.get("stale")) == 80);
      assertThat(lags)
          .hasToString(
              "{\"admitted\":[400,0,0,0,0,0,0,0],\"stale\":[0,0,0,0,0,0,0,80],\"limit\":50}");
    }
  }
}
