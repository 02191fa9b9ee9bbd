package dev.freshet.serving;

import static java.util.Objects.requireNonNull;

import dev.freshet.client.FailureException;
import dev.freshet.client.actor.PredictorSubscription;
import dev.freshet.policy.Action;
import dev.freshet.policy.EnvSpaces;
import dev.freshet.policy.PolicyMetadata;
import dev.freshet.policy.Predictor;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.ValueValidator;
import dev.freshet.schemas.chunk.ActionMask;
import dev.freshet.schemas.chunk.Column;
import dev.freshet.schemas.chunk.ColumnPacker;
import dev.freshet.schemas.codec.AvroCodec;
import dev.freshet.schemas.wire.InferenceColumn;
import dev.freshet.schemas.wire.InferenceReply;
import dev.freshet.schemas.wire.InferenceRequest;
import io.grpc.CallOptions;
import io.grpc.ManagedChannel;
import io.grpc.StatusException;
import io.grpc.stub.BlockingClientCall;
import io.grpc.stub.ClientCalls;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.OptionalDouble;
import java.util.OptionalInt;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ConcurrentLinkedDeque;
import java.util.stream.Stream;
import javax.net.ssl.SSLException;
import org.jspecify.annotations.Nullable;

/**
 * A client for a policy hosted by {@code freshet serve}. Thread-safe; each concurrent call uses its
 * own stream. The bearer token and the CA file come from {@code FRESHET_SERVE_TOKEN} and {@code
 * FRESHET_SERVE_CA}.
 *
 * <p>Calls throw {@link InputException} for an invalid observation, {@link BusyException} if the
 * server's queue is full, and {@link FailureException} if the server rejects the client or is
 * unavailable for longer than the timeout.
 */
public final class RemotePolicy implements Predictor, AutoCloseable {
  private static final Duration DEFAULT_TIMEOUT = Duration.ofSeconds(10);
  private static final long RETRY_MILLIS = 100;

  final String address;
  final ManagedChannel channel;
  private final Duration timeout;
  private final Deque<ActStream> idleStreams = new ConcurrentLinkedDeque<>();
  volatile @Nullable PolicyMetadata metadata;

  /**
   * The action that the server selected for one observation.
   *
   * @param version the policy version that selected the action
   * @param value the state value estimate, if the policy has one
   * @param probabilities each discrete action's probability under exploration, or empty
   * @param state the recurrent state to pass with the next observation
   */
  public record Decision(
      Action action, long version, OptionalDouble value, float[] probabilities, float[] state) {}

  /** One gRPC stream and the latest metadata received on it. */
  private final class ActStream {
    final BlockingClientCall<byte[], byte[]> call =
        ClientCalls.blockingBidiStreamingCall(channel, InferenceProtocol.ACT, CallOptions.DEFAULT);
    @Nullable PolicyMetadata lastMetadata;
  }

  private record Response(InferenceReply reply, PolicyMetadata metadata) {}

  /**
   * Creates a client without connecting.
   *
   * @param address {@code HOST:PORT}, optionally prefixed with {@code tls://} or {@code plain://}
   * @param environment the variables that supply the bearer token and the CA file
   * @param timeout how long a call retries while the server is unavailable
   */
  public RemotePolicy(String address, Map<String, String> environment, Duration timeout) {
    this(address, environment, timeout, /* joinsTrials= */ false);
  }

  /** With {@code joinsTrials}, the metadata of each reply has the active canary trial. */
  RemotePolicy(
      String address, Map<String, String> environment, Duration timeout, boolean joinsTrials) {
    this.address = address;
    this.timeout = timeout;
    channel = ChannelFactory.openChannel(address, environment, joinsTrials);
  }

  /**
   * Connects to a server and blocks until it returns its policy's metadata.
   *
   * @param address {@code HOST:PORT}, optionally prefixed with {@code tls://} or {@code plain://}
   */
  public static RemotePolicy connect(String address) {
    RemotePolicy remote = new RemotePolicy(address, System.getenv(), DEFAULT_TIMEOUT);
    try {
      remote.metadata();
      return remote;
    } catch (RuntimeException e) {
      remote.close();
      throw e;
    }
  }

  /**
   * Returns the predictor source for a {@link Client} whose actors use the server at {@code
   * address}.
   */
  public static PredictorSubscription.Source at(String address) {
    return (policy, listener) -> new RemoteSubscription(address, policy, listener);
  }

  @Override
  public PolicyMetadata metadata() {
    PolicyMetadata cached = metadata;
    return cached != null
        ? cached
        : sendWithRetry(new InferenceRequest(0, List.of(), null)).metadata();
  }

  @Override
  public Prediction predict(float[][] observations, float[][] states) {
    return predict(observations, states, OptionalInt.empty());
  }

  /** Uses the candidate of trial {@code candidateTrialId}, if it is present and still active. */
  Prediction predict(float[][] observations, float[][] states, OptionalInt candidateTrialId) {
    InferenceRequest request = createRequest(observations, states, null);
    if (candidateTrialId.isPresent()) {
      ByteBuffer data = ByteBuffer.allocate(Integer.BYTES).order(ByteOrder.LITTLE_ENDIAN);
      request
          .getColumns()
          .add(
              new InferenceColumn(
                  InferenceProtocol.CANDIDATE_COLUMN, data.putInt(0, candidateTrialId.getAsInt())));
    }
    Response response = sendWithRetry(request);
    return new Prediction(
        response.metadata(),
        InferenceProtocol.unpackRows(response.reply().getOutputs(), observations.length),
        InferenceProtocol.unpackRows(response.reply().getStates(), observations.length));
  }

  /**
   * Selects an action on the server.
   *
   * @param observation the flat observation
   * @param state the previous decision's {@link Decision#state}, or empty at an episode's first
   *     step
   * @param explore whether to sample with exploration instead of acting greedily
   */
  public Decision decide(float[] observation, float[] state, boolean explore) {
    return decide(observation, state, explore, null);
  }

  /**
   * Like {@link #decide(float[], float[], boolean)}, but selects among {@code allowed}.
   *
   * @param allowed the allowed discrete actions, or null if all are allowed
   */
  public Decision decide(
      float[] observation, float[] state, boolean explore, int @Nullable [] allowed) {
    EnvSpaces envSpaces = metadata().envSpaces();
    InferenceRequest request =
        createRequest(
            new float[][] {envSpaces.encodeObservation(observation)},
            new float[][] {state},
            explore ? Float.valueOf(0.5f) : null);
    if (allowed != null) {
      byte[] mask =
          ActionMask.encodeMask(spaces().action(), envSpaces.encodeAllowedActions(allowed));
      request
          .getColumns()
          .add(
              new InferenceColumn(
                  ActionMask.getColumn(spaces().action()).name(), ByteBuffer.wrap(mask)));
    }
    InferenceReply reply = sendWithRetry(request).reply();
    float[] value = unpackSingleRow(reply.getValues());
    return new Decision(
        envSpaces.decodeAction(
            new Action(
                unpackSingleRow(reply.getActions()), unpackSingleRow(reply.getLogProbs())[0])),
        reply.getVersion(),
        value.length == 0 ? OptionalDouble.empty() : OptionalDouble.of(value[0]),
        unpackSingleRow(reply.getProbabilities()),
        unpackSingleRow(reply.getStates()));
  }

  private static float[] unpackSingleRow(ByteBuffer bytes) {
    return InferenceProtocol.unpackRows(bytes, 1)[0];
  }

  private InferenceRequest createRequest(
      float[][] observations, float[][] states, @Nullable Float rank) {
    ValueValidator validator = ValueValidator.forObservations(spaces());
    for (float[] observation : observations) {
      validator.validateValue(observation);
    }
    List<InferenceColumn> columns = new ArrayList<>();
    ColumnPacker.packRows(Column.OBSERVATION, spaces().observationColumns(), observations)
        .forEach((column, data) ->
            columns.add(new InferenceColumn(column.name(), ByteBuffer.wrap(data))));
    if (states[0].length > 0) {
      columns.add(
          new InferenceColumn(
              Column.forRecurrentState(1).name(), InferenceProtocol.packRows(states)));
    }
    return new InferenceRequest(observations.length, columns, rank);
  }

  private Response sendWithRetry(InferenceRequest request) {
    byte[] bytes = AvroCodec.REQUEST.encode(request);
    if (bytes.length > InferenceProtocol.MAX_REQUEST_BYTES) {
      throw new InputException(
          "a request may have at most "
              + (InferenceProtocol.MAX_REQUEST_BYTES >> 20)
              + " MiB of observations");
    }
    long start = System.nanoTime();
    try {
      while (true) {
        try {
          return sendRequest(bytes);
        } catch (StatusException e) {
          throwUnlessRetryable(e, System.nanoTime() - start > timeout.toNanos());
          awaitRetryBackoff();
        }
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new CancellationException("interrupted while waiting for " + address);
    }
  }

  /**
   * Returns only if {@code error} means temporary unavailability and the call has not timed out.
   */
  void throwUnlessRetryable(StatusException error, boolean timedOut) {
    io.grpc.Status status = error.getStatus();
    if (status.getCode() == io.grpc.Status.Code.RESOURCE_EXHAUSTED) {
      throw new BusyException(formatServerMessage(status.getDescription()));
    }
    if (timedOut
        || channel.isShutdown()
        || status.getCode() != io.grpc.Status.Code.UNAVAILABLE
        || status.getCause() instanceof SSLException) {
      String reason =
          Stream.iterate(status.getCause(), Objects::nonNull, Throwable::getCause)
              .map(Throwable::getMessage)
              .filter(Objects::nonNull)
              .reduce(String.valueOf(status.getDescription()), (outer, inner) -> inner);
      throw new FailureException(
          formatServerMessage(
              "cannot be used: "
                  + reason
                  + (status.getCause() instanceof SSLException
                      ? "; does it use TLS, and does "
                          + ChannelFactory.CA_FILE_VARIABLE
                          + " name its CA certificate?"
                      : "")),
          error);
    }
  }

  String formatServerMessage(@Nullable String problem) {
    return "the inference server at "
        + address
        + " "
        + InputException.stripControlCharacters(String.valueOf(problem));
  }

  void awaitRetryBackoff() throws InterruptedException {
    Thread.sleep(RETRY_MILLIS);
    channel.resetConnectBackoff();
  }

  private Response sendRequest(byte[] request) throws StatusException, InterruptedException {
    ActStream stream = Objects.requireNonNullElseGet(idleStreams.pollFirst(), ActStream::new);
    byte[] bytes = null;
    try {
      bytes = stream.call.write(request) ? stream.call.read() : null;
    } finally {
      if (bytes == null) {
        // The failure that closed this stream has probably closed the idle streams too.
        for (ActStream failedStream = stream;
            failedStream != null;
            failedStream = idleStreams.pollFirst()) {
          failedStream.call.cancel("the client abandoned the stream", null);
        }
      }
    }
    if (bytes == null) {
      throw io.grpc.Status.UNAVAILABLE.withDescription("it closed the stream").asException();
    }
    InferenceReply reply = AvroCodec.REPLY.decode(bytes);
    if (!reply.getProfile().isEmpty()) {
      stream.lastMetadata = PolicyMetadata.fromJson(reply.getProfile());
      metadata = stream.lastMetadata;
    }
    PolicyMetadata lastMetadata = stream.lastMetadata;
    idleStreams.addFirst(stream);
    return switch (reply.getOutcome()) {
      case OK -> new Response(reply, requireNonNull(lastMetadata));
      case INVALID ->
          throw new InputException(InputException.stripControlCharacters(reply.getReason()));
      case BUSY -> throw new BusyException(formatServerMessage(reply.getReason()));
      case UNAVAILABLE ->
          throw io.grpc.Status.UNAVAILABLE.withDescription(reply.getReason()).asException();
    };
  }

  @Override
  public void close() {
    channel.shutdownNow();
  }
}
