package dev.freshet.serving.server;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import dev.freshet.policy.action.ActionSelector;
import dev.freshet.policy.format.PolicyFile;
import dev.freshet.policy.format.Tensor;
import dev.freshet.policy.layers.Layer;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.codec.AvroCodec;
import dev.freshet.schemas.wire.InferenceColumn;
import dev.freshet.schemas.wire.InferenceReply;
import dev.freshet.schemas.wire.InferenceRequest;
import dev.freshet.serving.InferenceProtocol;
import dev.freshet.serving.RemotePolicy;
import io.grpc.CallOptions;
import io.grpc.Grpc;
import io.grpc.InsecureChannelCredentials;
import io.grpc.ManagedChannel;
import io.grpc.stub.BlockingClientCall;
import io.grpc.stub.ClientCalls;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.junit.jupiter.api.Test;

class RemoteSpacesTest {
  private static final float[] OBSERVATION = {1};

  /** Serves Q-values 3, 1 and 2 for the actions -1, 0 and 1. */
  private static ServerFixture startServer() {
    PolicyFile file =
        new PolicyFile(
            new PolicyFile.Description(
                0,
                new Spaces(new Space.Array(List.of(1)), new Space.Discrete(3)),
                List.of(new Layer.Dense("a", 3, false)),
                new ActionSelector.EpsilonGreedy(0.5)),
            Map.of(
                "a.weight",
                new Tensor(List.of(3, 1), new float[] {3, 1, 2}),
                "a.bias",
                Tensor.ofVector(new float[3])),
            Optional.of(
                """
                {"observation": {"type": "box", "shape": [1], "dtype": "float32"},
                 "action": {"type": "discrete", "n": 3, "start": -1}}\
                """));
    return new ServerFixture(file, 32, Duration.ofMillis(1), 1024);
  }

  @Test
  void selectsAllowedActionInEnvironmentSpace() throws Exception {
    try (ServerFixture fixture = startServer()) {
      RemotePolicy remote = fixture.connectClient();
      int[] allowed = {0, 1};
      assertThat(remote.act(OBSERVATION).index()).isEqualTo(-1);
      assertThat(remote.act(OBSERVATION, allowed).index()).isEqualTo(1);
      assertThat(remote.decide(OBSERVATION, new float[0], false, allowed).action().index())
          .isEqualTo(1);
      for (int i = 0; i < 20; i++) {
        RemotePolicy.Decision decision = remote.decide(OBSERVATION, new float[0], true, allowed);
        assertThat(decision.probabilities()).containsExactly(0, 0.25f, 0.75f);
        assertThat(decision.value()).hasValue(2);
        assertThat(Math.exp(decision.action().logProb()))
            .isCloseTo(decision.probabilities()[decision.action().index() + 1], within(1e-6));
      }
      assertThatThrownBy(() -> remote.act(new float[] {Float.NaN}))
          .hasMessage("obs[0] is NaN; expected a finite number");
    }
  }

  @Test
  void omitsEnvSpacesWithoutHeaderAndRejectsEmptyMask() throws Exception {
    try (ServerFixture fixture = startServer()) {
      ManagedChannel channel =
          Grpc.newChannelBuilder(fixture.getAddress(), InsecureChannelCredentials.create()).build();
      try {
        BlockingClientCall<byte[], byte[]> call =
            ClientCalls.blockingBidiStreamingCall(
                channel, InferenceProtocol.ACT, CallOptions.DEFAULT);
        List<InferenceColumn> columns =
            List.of(
                new InferenceColumn("obs", InferenceProtocol.packRows(new float[][] {OBSERVATION})),
                new InferenceColumn("allowed", ByteBuffer.allocate(3)));
        call.write(AvroCodec.REQUEST.encode(new InferenceRequest(1, columns, null)));
        InferenceReply reply = AvroCodec.REPLY.decode(call.read());
        assertThat(reply.getProfile()).contains("stateWidth").doesNotContain("envSpaces");
        assertThat(reply.getReason())
            .isEqualTo("row 0: allowed is all 0; expected at least one allowed action");
      } finally {
        channel.shutdownNow();
      }
    }
  }
}
