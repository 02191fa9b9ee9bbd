package dev.freshet.serving;

import dev.freshet.client.FailureException;
import dev.freshet.client.actor.PredictorSubscription;
import dev.freshet.policy.PolicyMetadata;
import dev.freshet.policy.Predictor;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.codec.AvroCodec;
import dev.freshet.schemas.wire.InferenceReply;
import io.grpc.CallOptions;
import io.grpc.Status;
import io.grpc.StatusException;
import io.grpc.stub.BlockingClientCall;
import io.grpc.stub.ClientCalls;
import java.time.Duration;
import java.util.OptionalInt;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Notifies a client's actors of each version that an inference server loads. Its predictors retry
 * with backoff while the server is busy.
 */
final class RemoteSubscription implements PredictorSubscription {
  private static final Duration RETRY_TIMEOUT = Duration.ofMinutes(1);

  private final RemotePolicy remote;
  private volatile @Nullable RuntimeException failure;

  private record VersionedPredictor(
      RemoteSubscription subscription, PolicyMetadata metadata, OptionalInt candidateTrialId)
      implements Predictor {
    @Override
    public Predictor getCandidate(int trialId) {
      return new VersionedPredictor(subscription, metadata, OptionalInt.of(trialId));
    }

    @Override
    public Prediction predict(float[][] observations, float[][] states) {
      long start = System.nanoTime();
      for (long backoffNanos = 1_000_000;
          ;
          backoffNanos = Math.min(2 * backoffNanos, 100_000_000)) {
        try {
          return subscription.remote.predict(observations, states, candidateTrialId);
        } catch (FailureException e) {
          subscription.checkHealthy();
          throw e;
        } catch (BusyException e) {
          if (System.nanoTime() - start > RETRY_TIMEOUT.toNanos()) {
            throw new FailureException(String.valueOf(e.getMessage()), e);
          }
          LockSupport.parkNanos(ThreadLocalRandom.current().nextLong(backoffNanos));
        }
      }
    }
  }

  RemoteSubscription(String address, String policy, Consumer<Predictor> listener) {
    remote = new RemotePolicy(address, System.getenv(), RETRY_TIMEOUT, /* joinsTrials= */ true);
    Thread.ofPlatform()
        .daemon()
        .name("freshet-inference")
        .start(() -> watchVersions(policy, listener));
  }

  private void watchVersions(String policy, Consumer<Predictor> listener) {
    try {
      while (!remote.channel.isShutdown()) {
        try {
          BlockingClientCall<byte[], byte[]> call =
              ClientCalls.blockingV2ServerStreamingCall(
                  remote.channel, InferenceProtocol.WATCH, CallOptions.DEFAULT, new byte[0]);
          for (byte[] bytes = call.read(); bytes != null; bytes = call.read()) {
            listener.accept(createPredictor(AvroCodec.REPLY.decode(bytes), policy));
          }
        } catch (StatusException e) {
          if (e.getStatus().getCode() != Status.Code.RESOURCE_EXHAUSTED) {
            remote.throwUnlessRetryable(e, false);
          }
        }
        remote.awaitRetryBackoff();
      }
    } catch (InterruptedException e) {
      // Only process shutdown interrupts this daemon thread.
    } catch (RuntimeException e) {
      failure = e;
      remote.close();
    }
  }

  private VersionedPredictor createPredictor(InferenceReply reply, String policy) {
    if (!reply.getPolicy().equals(policy)) {
      throw new InputException(
          remote.formatServerMessage(
              (reply.getPolicy().isEmpty()
                      ? "serves a file"
                      : "follows policy " + reply.getPolicy())
                  + ", but these actors need one that follows policy "
                  + policy));
    }
    PolicyMetadata metadata = PolicyMetadata.fromJson(reply.getProfile());
    remote.metadata = metadata;
    return new VersionedPredictor(this, metadata, OptionalInt.empty());
  }

  @Override
  public void checkHealthy() {
    RuntimeException error = failure;
    if (error != null) {
      throw error;
    }
  }

  @Override
  public void close() {
    remote.close();
  }
}
