package dev.freshet.serving.server;

import dev.freshet.learning.compute.BatchedPredictor;
import dev.freshet.policy.PolicyMetadata;
import dev.freshet.policy.Predictor;
import dev.freshet.policy.Trial;
import dev.freshet.policy.format.PolicyFile;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Function;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A replica's stable network and, from the first canary trial on, its candidate network. The
 * weights of both change together, between batches. One thread may load while another predicts.
 */
final class ReplicaNetworks implements AutoCloseable {
  private final Function<PolicyFile, BatchedPredictor> networkFactory;
  private final BatchedPredictor stableNetwork;
  private @Nullable BatchedPredictor candidateNetwork;

  /** Guards both arms and the weights of their networks. */
  private final Lock lock = new ReentrantLock(true);

  private Arm stableArm;
  private Optional<Arm> candidateArm = Optional.empty();

  /**
   * Unlike the network's own metadata, {@code metadata} has the environment's spaces and the trial.
   */
  private record Arm(BatchedPredictor network, PolicyMetadata metadata) {}

  /** The rows of {@code request} start at {@code firstRow} of {@code prediction}. */
  record Result(PendingRequest request, Predictor.Prediction prediction, int firstRow) {}

  ReplicaNetworks(PolicyFile file, Function<PolicyFile, BatchedPredictor> networkFactory) {
    this.networkFactory = networkFactory;
    stableNetwork = createNetwork(file);
    stableArm = new Arm(stableNetwork, stableNetwork.metadata());
  }

  private BatchedPredictor createNetwork(PolicyFile file) {
    BatchedPredictor network = networkFactory.apply(file);
    // Warm up: the first forward pass loads native libraries, which would delay a request.
    network.predict(new float[1][network.spaces().observation().width()]);
    return network;
  }

  String getDevice() {
    return stableNetwork.getDeviceName();
  }

  /** Loads both versions of {@code file}, and returns the metadata of the stable version. */
  PolicyMetadata loadWeights(PolicyFile file) {
    Optional<Trial> trial = Trial.findIn(file);
    Optional<PolicyFile> candidateFile = trial.map(_ -> file.requireCandidate());
    Arm newStableArm = createArm(stableNetwork, file, trial);
    Optional<Arm> newCandidateArm =
        candidateFile.map(
            candidate -> createArm(getOrCreateCandidateNetwork(candidate), candidate, trial));
    lock.lock();
    try {
      stableNetwork.loadWeights(file);
      newCandidateArm.ifPresent(arm -> arm.network().loadWeights(candidateFile.orElseThrow()));
      stableArm = newStableArm;
      candidateArm = newCandidateArm;
    } finally {
      lock.unlock();
    }
    return newStableArm.metadata();
  }

  private BatchedPredictor getOrCreateCandidateNetwork(PolicyFile candidate) {
    if (candidateNetwork == null) {
      candidateNetwork = createNetwork(candidate);
    }
    return candidateNetwork;
  }

  private static Arm createArm(BatchedPredictor network, PolicyFile file, Optional<Trial> trial) {
    PolicyFile.Description description = file.description();
    PolicyMetadata metadata =
        new PolicyMetadata(
            description.version(),
            description.spaces(),
            description.rule(),
            network.metadata().stateWidth());
    return new Arm(network, metadata.withEnvSpacesOf(file).withTrial(trial));
  }

  /**
   * Runs one forward pass for each version that {@code requests} select. The stable version serves
   * a request for the candidate of a trial that is not active.
   */
  List<Result> predictRequests(List<PendingRequest> requests) {
    List<Result> results = new ArrayList<>(requests.size());
    List<PendingRequest> stableRequests = new ArrayList<>(requests.size());
    List<PendingRequest> candidateRequests = new ArrayList<>();
    lock.lock();
    try {
      for (PendingRequest request : requests) {
        (request.selectsCandidateOf(stableArm.metadata()) ? candidateRequests : stableRequests)
            .add(request);
      }
      runForwardPass(stableArm, stableRequests, results);
      candidateArm.ifPresent(arm -> runForwardPass(arm, candidateRequests, results));
    } finally {
      lock.unlock();
    }
    return results;
  }

  private static void runForwardPass(Arm arm, List<PendingRequest> requests, List<Result> results) {
    if (requests.isEmpty()) {
      return;
    }
    Predictor.Prediction batch =
        arm.network()
            .predict(
                concatenateRows(requests, PendingRequest::observations),
                concatenateRows(requests, PendingRequest::states));
    Predictor.Prediction prediction =
        new Predictor.Prediction(arm.metadata(), batch.outputs(), batch.states());
    int row = 0;
    for (PendingRequest request : requests) {
      results.add(new Result(request, prediction, row));
      row += request.getRowCount();
    }
  }

  private static float[][] concatenateRows(
      List<PendingRequest> requests, Function<PendingRequest, float[][]> rows) {
    return requests.stream().map(rows).flatMap(Stream::of).toArray(float[][]::new);
  }

  @Override
  public void close() {
    if (candidateNetwork != null) {
      candidateNetwork.close();
    }
    stableNetwork.close();
  }
}
