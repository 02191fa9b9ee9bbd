package dev.freshet.learning.control;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.freshet.learning.InputFixtures;
import dev.freshet.learning.Learner;
import dev.freshet.learning.LearnerInput;
import dev.freshet.learning.preprocessing.TrainingNetwork;
import dev.freshet.policy.Policy;
import dev.freshet.policy.format.PolicyFile;
import dev.freshet.schemas.state.Snapshot;
import dev.freshet.schemas.wire.Answer;
import dev.freshet.schemas.wire.Mode;
import dev.freshet.schemas.wire.Outcome;
import dev.freshet.schemas.wire.Progress;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class CommandHandlerTest {
  private final List<Answer> responses = new ArrayList<>();
  private Learner learner = createLearner();
  private int nextId;

  /** Creates a learner that runs one update for each step after the tenth. */
  private Learner createLearner(String... overrides) {
    String[] all =
        Stream.concat(Stream.of("replay.samples_per_insert=8"), Stream.of(overrides))
            .toArray(String[]::new);
    return new Learner(InputFixtures.createConfig("dqn", all), episode -> {}, responses::add);
  }

  @AfterEach
  void closeLearner() {
    learner.close();
  }

  private void restartLearner(String... overrides) {
    Snapshot saved = learner.snapshotState();
    learner.close();
    learner = createLearner(overrides);
    learner.restoreState(saved);
  }

  private void sendSteps(int steps, OptionalLong version) {
    InputFixtures.createConstantInputs(learner.getConfig(), "s" + nextId++, steps, 1, version)
        .forEach(learner::processInput);
  }

  private void trainOnSteps(int steps) {
    sendSteps(steps, OptionalLong.empty());
    InputFixtures.runPendingUpdates(learner);
  }

  private Answer sendCommand(String command) {
    learner.processInput(InputFixtures.createCommand("c" + nextId++, command));
    return responses.getLast();
  }

  private String getRejectionMessage(String command) {
    Answer response = sendCommand(command);
    assertThat(response.getOutcome()).as(command).isEqualTo(Outcome.REFUSED);
    return response.getMessage();
  }

  @Test
  void pauseStopsUpdatesButStoresStepsAndKeepsBudget() {
    sendSteps(20, OptionalLong.empty());
    assertThat(sendCommand("PAUSE").getVersion()).isEqualTo(5);
    trainOnSteps(30);
    sendCommand("FINISH");
    restartLearner();
    sendCommand("START");

    assertThat(learner.progress())
        .returns(5L, Progress::getVersion)
        .returns(50L, Progress::getReplaySize)
        .returns(Mode.PAUSED, Progress::getMode);
    sendCommand("RESUME");
    trainOnSteps(5);
    assertThat(learner.getVersion()).isEqualTo(15);
  }

  @Test
  void appliesTrainOnceAndRespondsAfterLastUpdate() {
    sendCommand("PAUSE");
    trainOnSteps(5);
    assertThat(getRejectionMessage("TRAIN 3"))
        .isEqualTo("the replay buffer holds 5 steps, but train requires replay.min_size=10");
    trainOnSteps(5);
    responses.clear();

    LearnerInput train = InputFixtures.createCommand("same", "TRAIN 30");
    learner.processInput(train);
    learner.runUpdate();
    restartLearner();
    learner.processInput(train);
    assertThat(responses).isEmpty();
    InputFixtures.runPendingUpdates(learner);
    learner.processInput(train);
    InputFixtures.runPendingUpdates(learner);

    assertThat(learner.getVersion()).isEqualTo(30);
    assertThat(responses)
        .hasSize(2)
        .containsOnly(new Answer("p", "same", Outcome.APPLIED, true, 30L, "made 30 updates"));
  }

  @Test
  void pauseInterruptsTrainCommand() {
    trainOnSteps(10);
    learner.processInput(InputFixtures.createCommand("long", "TRAIN 1000000000"));
    learner.runUpdate();
    sendCommand("PAUSE");

    assertThat(learner.hasPendingUpdates()).isFalse();
    assertThat(responses.get(0))
        .returns(Outcome.INTERRUPTED, Answer::getOutcome)
        .returns("the run was paused with 999999999 updates left", Answer::getMessage);
  }

  @Test
  void measuresLagFromPinnedVersion() {
    trainOnSteps(20);
    byte[] saved = learner.encodeServingPolicy();
    sendCommand("SAVE good");
    sendCommand("PIN 10");
    trainOnSteps(50);
    restartLearner();
    sendSteps(5, OptionalLong.of(10));

    assertThat(learner.encodeServingPolicy()).isEqualTo(saved);
    assertThat(learner.progress().getLedger().getStale()).isZero();
    assertThat(getRejectionMessage("DROP good")).contains("unpin");
    sendCommand("UNPIN");
    sendSteps(5, OptionalLong.of(10));
    assertThat(PolicyFile.decode(learner.encodeServingPolicy()).description().version())
        .isEqualTo(65);
    assertThat(learner.progress().getLedger().getStale()).isEqualTo(5);
  }

  @Test
  void rollbackRestoresParametersAsNewVersion() {
    trainOnSteps(20);
    float[] before =
        TrainingNetwork.computeOutputs(learner, InputFixtures.createConstantObservation());
    sendCommand("SAVE");
    trainOnSteps(20);
    assertThat(TrainingNetwork.computeOutputs(learner, InputFixtures.createConstantObservation()))
        .isNotEqualTo(before);

    assertThat(sendCommand("ROLLBACK v10").getVersion()).isEqualTo(31);
    assertThat(
            new Policy(learner.exportPolicy()).outputs(InputFixtures.createConstantObservation()))
        .containsExactly(before, within(1e-6f));
    assertThat(learner.progress().getUpdates()).isEqualTo(30);
  }

  @Test
  void retentionRemovesOnlyUnpinnedPeriodicSaves() {
    sendCommand("SET saves={every: 10, keep: 2}");
    trainOnSteps(25);
    sendCommand("SAVE mine");
    sendCommand("PIN v10");
    trainOnSteps(40);

    assertThat(learner.getSavedModels())
        .map(SavedModel::name)
        .containsExactly("v10", "mine", "v40", "v50");
    assertThat(getRejectionMessage("SAVE mine")).startsWith("mine already names version 15");
  }

  @Test
  void overrideSurvivesRestoreUntilConfigChangesItsKey() {
    trainOnSteps(10);
    sendCommand("SET replay.samples_per_insert=16");
    restartLearner("algorithm.gamma=0.5");
    trainOnSteps(5);
    assertThat(learner.getVersion()).isEqualTo(10);

    restartLearner("replay.samples_per_insert=24");
    trainOnSteps(5);
    assertThat(learner.getVersion()).isEqualTo(25);
    assertThat(learner.getOverrides()).isEmpty();
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          SET algorithm.gama=1 | did you mean "gamma"?
          SET algorithm.gamma=7 | must be a number from 0 to 1
          SET algorithm.network.hidden=[3] | algorithm.network.hidden is [3]
          SET replay={capacity: 500000000} | replay.capacity cannot change in a live job
          SET device=gpu | device cannot change in a live job
          SET algorithm.gamma="\\UFFFFFFFF" | not valid YAML
          SET replay.samples_per_insert=1e9 | must be at most 8000
          SET nonsense | expected KEY=VALUE
          SAVE ../x | must start with a letter
          SAVE v7 | not look like v123
          PIN 7 | "7" is not a saved version
          ROLLBACK best | "best" is not a saved version
          TRAIN -1 | a positive integer
          """)
  void rejectedCommandReportsReasonAndLeavesStateUnchanged(String command, String reason) {
    trainOnSteps(20);
    Map<String, byte[]> before = learner.snapshotState().sections();
    before.remove("steering");

    assertThat(getRejectionMessage(command)).contains(reason);
    assertThat(learner.snapshotState().sections())
        .hasSize(before.size() + 1)
        .containsAllEntriesOf(before);
  }
}
