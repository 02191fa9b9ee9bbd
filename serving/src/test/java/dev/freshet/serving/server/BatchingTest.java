package dev.freshet.serving.server;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.freshet.client.FailureException;
import dev.freshet.policy.Predictor;
import dev.freshet.policy.action.ActionSelector;
import dev.freshet.policy.format.PolicyFile;
import dev.freshet.policy.format.Tensor;
import dev.freshet.policy.layers.Layer;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.codec.AvroCodec;
import dev.freshet.schemas.wire.Disposition;
import dev.freshet.schemas.wire.InferenceColumn;
import dev.freshet.schemas.wire.InferenceReply;
import dev.freshet.schemas.wire.InferenceRequest;
import dev.freshet.serving.BusyException;
import dev.freshet.serving.InferenceProtocol;
import dev.freshet.serving.RemotePolicy;
import io.grpc.CallOptions;
import io.grpc.Grpc;
import io.grpc.InsecureChannelCredentials;
import io.grpc.ManagedChannel;
import io.grpc.health.v1.HealthCheckRequest;
import io.grpc.health.v1.HealthCheckResponse;
import io.grpc.health.v1.HealthGrpc;
import io.grpc.stub.BlockingClientCall;
import io.grpc.stub.ClientCalls;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class BatchingTest {
  private static final float[] OBSERVATION = {1, 2, 3};

  /** Creates a policy whose output is {@code observation[0] * version + version * version}. */
  private static PolicyFile createPolicyWithVersion(int version) {
    Spaces spaces = new Spaces(new Space.Array(List.of(3)), new Space.Discrete(1));
    return new PolicyFile(
        new PolicyFile.Description(
            version,
            spaces,
            List.of(new Layer.Dense("a", 1, true), new Layer.Dense("b", 1, false)),
            new ActionSelector.EpsilonGreedy(0)),
        Map.of(
            "a.weight",
            new Tensor(List.of(1, 3), new float[] {1, 0, 0}),
            "a.bias",
            Tensor.ofVector(new float[] {version}),
            "b.weight",
            new Tensor(List.of(1, 1), new float[] {version}),
            "b.bias",
            Tensor.ofVector(new float[] {0})));
  }

  @Test
  void dispatchesBeforeDeadlineWhenAllClientsAreWaiting() throws Exception {
    try (ServerFixture fixture =
        new ServerFixture(createPolicyWithVersion(2), 32, ServerFixture.LONG_DEADLINE, 1024)) {
      List<Callable<Object>> clients = new ArrayList<>();
      for (int number = 1; number <= 4; number++) {
        RemotePolicy remote = fixture.connectClient();
        int clientIndex = number;
        clients.add(
            Executors.callable(() -> {
              try (remote) {
                for (int i = 0; i < 100 * clientIndex; i++) {
                  assertThat(remote.outputs(new float[] {clientIndex, 0, 0}))
                      .containsExactly(2 * clientIndex + 4);
                }
              }
            }));
      }
      for (Future<Object> done : fixture.executor.invokeAll(clients)) {
        done.get();
      }
      assertThat(fixture.server.metrics.getBatchCount(DynamicBatcher.Cause.DEADLINE)).isZero();
      assertThat(fixture.server.metrics.getBatchCount(DynamicBatcher.Cause.ALL_WAITING))
          .isBetween(400L, 999L);
    }
  }

  @Test
  void idleClientDelaysBatchOnlyUntilFullOrDeadline() throws Exception {
    try (ServerFixture fixture =
        new ServerFixture(createPolicyWithVersion(2), 2, Duration.ofSeconds(1), 1024)) {
      fixture.connectClient();
      RemotePolicy remote = fixture.connectClient();
      assertThat(remote.predict(new float[5][3]).outputs()).hasDimensions(5, 1);
      assertThat(remote.outputs(OBSERVATION)).containsExactly(6);
      assertThat(
              Stream.of(DynamicBatcher.Cause.FULL, DynamicBatcher.Cause.DEADLINE)
                  .map(fixture.server.metrics::getBatchCount))
          .containsExactly(1L, 1L);
    }
  }

  @Test
  void repliesUseOneVersionWhenWeightsAreSwappedUnderLoad() throws Exception {
    ServerSettings defaults =
        ServerFixture.createLoopbackSettings(8, Duration.ofMillis(1), 1024, Path.of(""));
    try (ServerFixture fixture =
        new ServerFixture(
            new ServerSettings(
                "",
                defaults.address(),
                defaults.tls(),
                defaults.bearerToken(),
                8,
                defaults.deadline(),
                1024,
                List.of("cpu", "cpu"),
                1,
                defaults.module()))) {
      fixture.server.loadPolicy(createPolicyWithVersion(1));
      Set<Long> versions = ConcurrentHashMap.newKeySet();
      RemotePolicy remote = fixture.connectClient();
      List<Future<?>> clients =
          IntStream.range(0, 8)
              .<Future<?>>mapToObj(clientIndex ->
                  fixture.executor.submit(() -> {
                    while (versions.size() < 300) {
                      Predictor.Prediction prediction =
                          remote.predict(new float[][] {{clientIndex, 0, 0}, {0, 0, 0}, {1, 0, 0}});
                      float v = (float) prediction.metadata().version();
                      assertThat(prediction.outputs())
                          .isDeepEqualTo(
                              new float[][] {{(clientIndex + v) * v}, {v * v}, {(1 + v) * v}});
                      versions.add(prediction.metadata().version());
                    }
                  }))
              .toList();
      for (int swap = 0; clients.stream().noneMatch(Future::isDone); swap++) {
        fixture.server.loadPolicy(createPolicyWithVersion(1 + swap % 1000));
      }
      for (Future<?> client : clients) {
        client.get();
      }
    }
  }

  @Test
  void rejectsImmediatelyWhenQueueIsFullThenRecovers() throws Exception {
    try (ServerFixture fixture =
        new ServerFixture(createPolicyWithVersion(2), 32, ServerFixture.LONG_DEADLINE, 4)) {
      RemotePolicy rejectedClient = fixture.connectClient();
      RemotePolicy queuedClient = fixture.connectClient();
      Future<Predictor.Prediction> queued =
          fixture.executor.submit(() -> queuedClient.predict(new float[4][3]));
      ServerFixture.waitUntil(() -> fixture.server.batcher.getQueuedRowCount() == 4);
      for (int i = 0; i < 40; i++) {
        assertThatThrownBy(() -> rejectedClient.outputs(OBSERVATION))
            .isInstanceOf(BusyException.class)
            .hasMessageContaining("has a full queue");
      }
      rejectedClient.close();
      assertThat(queued.get().outputs()).hasDimensions(4, 1);
      assertThat(queuedClient.outputs(OBSERVATION)).containsExactly(6);
    }
  }

  @Test
  void releasesStreamAndQueuedRowsWhenClientDisconnects() throws Exception {
    try (ServerFixture fixture =
        new ServerFixture(createPolicyWithVersion(2), 32, ServerFixture.LONG_DEADLINE, 1024)) {
      RemotePolicy remainingClient = fixture.connectClient();
      RemotePolicy disconnectingClient = fixture.connectClient();
      Future<?> pendingReply =
          fixture.executor.submit(() -> disconnectingClient.outputs(OBSERVATION));
      ServerFixture.waitUntil(() -> fixture.server.batcher.getQueuedRowCount() == 1);
      disconnectingClient.close();
      assertThatThrownBy(pendingReply::get).hasCauseInstanceOf(FailureException.class);
      ServerFixture.waitUntil(() ->
          fixture.server.getStreamCount() == 1 && fixture.server.batcher.getQueuedRowCount() == 0);
      assertThat(remainingClient.outputs(OBSERVATION)).containsExactly(6);
    }
  }

  @Test
  void completesQueuedRequestsOnClose() throws Exception {
    try (ServerFixture fixture =
        new ServerFixture(createPolicyWithVersion(2), 32, ServerFixture.LONG_DEADLINE, 1024)) {
      fixture.connectClient();
      RemotePolicy remote = fixture.connectClient();
      Future<float[]> pendingReply = fixture.executor.submit(() -> remote.outputs(OBSERVATION));
      ServerFixture.waitUntil(() -> fixture.server.batcher.getQueuedRowCount() == 1);
      fixture.server.close();
      assertThat(pendingReply.get()).containsExactly(6);
    }
  }

  @Test
  void reportsServingOnceLoadedAndKeepsWeightsAfterInvalidUpdate() throws Exception {
    try (ServerFixture fixture =
        new ServerFixture(
            ServerFixture.createLoopbackSettings(
                32, ServerFixture.LONG_DEADLINE, 1024, Path.of("")))) {
      ManagedChannel channel =
          Grpc.newChannelBuilder(fixture.getAddress(), InsecureChannelCredentials.create()).build();
      Supplier<Object> health =
          () ->
              HealthGrpc.newBlockingStub(channel)
                  .check(HealthCheckRequest.getDefaultInstance())
                  .getStatus();
      assertThat(health.get()).isEqualTo(HealthCheckResponse.ServingStatus.NOT_SERVING);
      fixture.server.loadPolicy(createPolicyWithVersion(2));
      assertThat(health.get()).isEqualTo(HealthCheckResponse.ServingStatus.SERVING);
      channel.shutdownNow();

      assertThatThrownBy(() ->
              fixture.server.loadPolicy(
                  new PolicyFile(createPolicyWithVersion(3).description(), Map.of())))
          .isInstanceOf(InputException.class);
      assertThatThrownBy(() -> fixture.server.loadPolicy(ServerFixture.readGoldenPolicy("dqn")))
          .hasMessageContaining("different network architecture");
      assertThat(fixture.connectClient().outputs(OBSERVATION)).containsExactly(6);
    }
  }

  @Test
  void rejectsOnlyInvalidRequestAndReportsItsField() throws Exception {
    ByteBuffer validData = InferenceProtocol.packRows(new float[][] {OBSERVATION});
    Map<String, InferenceRequest> invalidRequests =
        Map.of(
            "row 0: obs[1] is NaN",
                createRequest(
                    1, "obs", InferenceProtocol.packRows(new float[][] {{0, Float.NaN, 0}})),
            "\"obs\" has 12 bytes; expected 24 for 2 rows", createRequest(2, "obs", validData),
            "\"obs\" is missing", createRequest(1, "obs/x", validData),
            "rows must be from 0 to 1024", createRequest(Integer.MAX_VALUE, "obs", validData),
            "\"state\" is not an input",
                new InferenceRequest(
                    1,
                    List.of(
                        new InferenceColumn("obs", validData),
                        new InferenceColumn("state", validData)),
                    null),
            "rank must be", new InferenceRequest(1, List.of(), Float.NaN));
    try (ServerFixture fixture =
        new ServerFixture(createPolicyWithVersion(2), 32, ServerFixture.LONG_DEADLINE, 1024)) {
      ManagedChannel channel =
          Grpc.newChannelBuilder(fixture.getAddress(), InsecureChannelCredentials.create()).build();
      BlockingClientCall<byte[], byte[]> call =
          ClientCalls.blockingBidiStreamingCall(
              channel, InferenceProtocol.ACT, CallOptions.DEFAULT);
      assertThat(sendRequest(call, new byte[3]).getReason()).contains("not in Avro");
      RemotePolicy other = fixture.connectClient();
      Future<float[]> waiting = fixture.executor.submit(() -> other.outputs(OBSERVATION));
      for (Map.Entry<String, InferenceRequest> entry : invalidRequests.entrySet()) {
        InferenceReply reply = sendRequest(call, AvroCodec.REQUEST.encode(entry.getValue()));
        assertThat(reply.getOutcome()).isEqualTo(Disposition.INVALID);
        assertThat(reply.getReason()).contains(entry.getKey());
      }
      assertThat(
              sendRequest(call, AvroCodec.REQUEST.encode(createRequest(1, "obs", validData)))
                  .getVersion())
          .isEqualTo(2);
      assertThat(waiting.get()).containsExactly(6);
      channel.shutdownNow();
    }
  }

  private static InferenceRequest createRequest(int rows, String name, ByteBuffer data) {
    return new InferenceRequest(rows, List.of(new InferenceColumn(name, data)), null);
  }

  private static InferenceReply sendRequest(BlockingClientCall<byte[], byte[]> call, byte[] request)
      throws Exception {
    call.write(request);
    return AvroCodec.REPLY.decode(call.read());
  }
}
