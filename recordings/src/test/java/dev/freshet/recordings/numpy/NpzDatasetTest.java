package dev.freshet.recordings.numpy;

import static dev.freshet.recordings.dataset.DatasetSteps.readConfig;
import static dev.freshet.recordings.dataset.DatasetSteps.readSteps;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;
import static org.assertj.core.api.Assumptions.assumeThat;

import dev.freshet.recordings.OffsetRange;
import dev.freshet.recordings.dataset.DatasetSteps.Step;
import dev.freshet.schemas.InputException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class NpzDatasetTest {
  @TempDir Path directory;

  private static NpzBuilder createMinimal() {
    return new NpzBuilder()
        .putArray("observations", "<f4", "(4, 1)", 0, 1, 10, 11)
        .putVector("actions", "<i8", 0, 2, 1, 0);
  }

  private static NpzBuilder createD4rl() {
    return createMinimal()
        .putVector("rewards", "<f8", 1, 2, 3, 4)
        .putVector("terminals", "|b1", 0, 1, 0, 0);
  }

  private static NpzBuilder createImitation() {
    return new NpzBuilder()
        .putArray("obs", "<f4", "(5, 1)", 0, 1, 2, 10, 11)
        .putVector("acts", "<i8", 0, 1, 0)
        .putVector("rews", "<f4", 1, 2, 3)
        .putVector("indices", "<i8", 2)
        .putVector("terminal", "|b1", 1, 0)
        .putVector("infos", "|O", 1, 2, 3);
  }

  private Path writeFile(NpzBuilder builder) throws IOException {
    return builder.write(directory.resolve("steps.npz"));
  }

  private static void assertRefused(Path file, String expected, String... overrides) {
    assertThatThrownBy(() -> readSteps(file, overrides))
        .isInstanceOf(InputException.class)
        .hasMessageStartingWith(file + ": ")
        .hasMessageContaining(expected);
  }

  @Test
  void takesNextObservationFromFollowingRow() throws IOException {
    assertThat(readSteps(writeFile(createD4rl()), "algorithm.name=dqn"))
        .map(Step::toString)
        .containsExactly(
            "0: [0.0] [0.0] 1.0 [1.0]",
            "0: [1.0] [2.0] 2.0 [1.0] terminated",
            "1: [10.0] [1.0] 3.0 [11.0]",
            "1: [11.0] [0.0] 4.0 [11.0] truncated");
  }

  @Test
  void offsetRangeKeepsNextObservationOfItsLastStep() throws IOException {
    assertThat(readSteps(writeFile(createD4rl()), new OffsetRange(0, 2, 3)))
        .map(Step::toString)
        .containsExactly("1: [10.0] [1.0] 3.0 [11.0]");
  }

  @Test
  void endsEpisodesAtTimeouts() throws IOException {
    assertThat(readSteps(writeFile(createD4rl().putVector("timeouts", "<f4", 1, 1, 0, 0))))
        .map(Step::ending)
        .containsExactly("truncated", "terminated", "", "truncated");
  }

  @Test
  void readsDoneFlagAtTimeoutAsTruncation() throws IOException {
    NpzBuilder builder =
        createMinimal()
            .putVector("dones", "|b1", 0, 1, 0, 1)
            .putVector("timeouts", "|b1", 0, 1, 0, 0);
    assertThat(readSteps(writeFile(builder), "dataset.fields.terminated=dones"))
        .map(Step::ending)
        .containsExactly("", "truncated", "", "terminated");
  }

  @Test
  void withoutTimeoutsEndsEpisodeWhereObservationsAreDiscontinuous() throws IOException {
    NpzBuilder builder =
        createD4rl()
            .putVector("terminals", "|b1", 0, 0, 0, 1)
            .putArray("next_observations", "<f4", "(4, 1)", 1, 2, 11, 12);
    assertThat(readSteps(writeFile(builder)))
        .map(Step::toString)
        .containsExactly(
            "0: [0.0] [0.0] 1.0 [1.0]",
            "0: [1.0] [2.0] 2.0 [2.0] truncated",
            "1: [10.0] [1.0] 3.0 [11.0]",
            "1: [11.0] [0.0] 4.0 [12.0] terminated");
  }

  @Test
  void onlyCloningReadsDatasetWithoutRewardsOrEndFlags() throws IOException {
    Path file = writeFile(createMinimal());
    assertThat(readSteps(file)).map(Step::reward).containsExactly(0f, 0f, 0f, 0f);
    assertRefused(file, "has no rewards, which dqn needs", "algorithm.name=dqn");
    writeFile(createMinimal().putVector("rewards", "<f4", 1, 2, 3, 4));
    assertRefused(file, "has no terminated or truncated flags", "algorithm.name=dqn");
  }

  @Test
  void infersActionSpaceUnlessConfigDeclaresIt() throws IOException {
    Path file = writeFile(createMinimal());
    assertThat(readConfig(file).spaces())
        .hasToString("observation {shape: [1]} and action {discrete: 3}");
    assertThat(readSteps(file, "action={discrete: 5}")).hasSize(4);
    assertRefused(
        file, "episode \"0\", step 1 of the dataset: action is 2", "action={discrete: 2}");
    assertRefused(file, "has the shape [1], but the policy's is", "observation={shape: [2]}");
    assertRefused(file, "the policy's action is", "action={low: [0, 0], high: [1, 1]}");

    writeFile(
        createMinimal()
            .putArray(
                "actions", "<f4", "(4, 3)", -0.998, 7, 103, 0.999, 7, 250, 0, 7, 200, 0, 7, 200));
    assertThat(readConfig(file).spaces().action())
        .hasToString("{low: [-1.0, 7.0, 100.0], high: [1.0, 7.0, 250.0]}");
  }

  @Test
  void selectsAndResizesObservationParts() throws IOException {
    Path file =
        writeFile(
            new NpzBuilder()
                .putArray("observations/camera", "|u1", "(1, 2, 2, 1)", 10, 20, 30, 100)
                .putArray("observations/arm/joints", "<f4", "(1, 2)", 1, 2)
                .putArray("observations/arm/speed", "<f4", "(1, 1)", 3)
                .putVector("actions", "<i8", 0));
    assertThat(readSteps(file, "dataset.image_size=[1, 1]").getFirst().observation())
        .containsExactly(1, 2, 3, 40);
    assertThat(readConfig(file, "dataset.observations=[arm]").spaces().observation())
        .hasToString("{arm: {joints: {shape: [2]}, speed: {shape: [1]}}}");
    assertThat(readSteps(file, "observation={arm: {speed: {shape: [1]}}}").getFirst().observation())
        .containsExactly(3);
    assertRefused(file, "has \"wrist\", but", "dataset.observations=[wrist]");
    assertRefused(file, "select parts with dataset.observations", "observation={shape: [7]}");
  }

  @Test
  void readsArraysThatFieldsName() throws IOException {
    Path file = writeFile(createMinimal().putVector("score", "<f4", 5, 6, 7, 8));
    assertThat(readSteps(file, "dataset.fields.reward=score"))
        .map(Step::reward)
        .containsExactly(5f, 6f, 7f, 8f);
    assertRefused(file, "array \"gain\" is missing", "dataset.fields.reward=gain");
  }

  @ParameterizedTest
  @ValueSource(strings = {"<f2", ">f4", "<f8", ">i8", "|i1"})
  void decodesElementType(String type) throws IOException {
    assertThat(readSteps(writeFile(createD4rl().putVector("rewards", type, -1, 2, -3, 100))))
        .map(Step::reward)
        .containsExactly(-1f, 2f, -3f, 100f);
  }

  @Test
  void readsArrayOfSeveralBlocks() throws IOException {
    double[] values = IntStream.range(0, 300 * 1000).asDoubleStream().toArray();
    NpzBuilder builder =
        new NpzBuilder()
            .putArray("observations", "<f8", "(300, 1000)", values)
            .putVector("actions", "<i8", new double[300]);
    assertThat(readSteps(writeFile(builder)).stream().mapToInt(step -> (int) step.observation()[0]))
        .isEqualTo(IntStream.range(0, 300).map(i -> i * 1000).boxed().toList());
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = ';',
      textBlock =
          """
          rewards;           <f4; (3,);   3; array "rewards" has 3 rows
          rewards;           <f4; (4,);   3; array "rewards" has 12 bytes
          rewards;           <f4; (4, 2); 8; expected one number
          rewards;           <U1; (4,);   4; does not hold floats
          observations;      |O;  (4,);   4; pickled Python objects
          next_observations; <f4; (4, 2); 8; has rows of shape [2]
          actions;           <f4; ();     1; must have 1 to 9 axes
          """)
  void refusesInvalidArray(String name, String type, String shape, int count, String expected)
      throws IOException {
    assertRefused(writeFile(createD4rl().putArray(name, type, shape, new double[count])), expected);
  }

  @Test
  void refusesInvalidValueByEpisode() throws IOException {
    assertRefused(
        writeFile(createD4rl().putVector("rewards", "<f4", 1, 2, Double.NaN, 4)),
        "episode \"1\", step 2 of the dataset: reward is NaN");
    assertRefused(
        writeFile(createD4rl().putVector("terminals", "<f4", 0, 1, 0.5, 0)),
        "episode 1: array \"terminals\" has the value 0.5");
    assertRefused(
        writeFile(createImitation().putVector("indices", "<i8", 4)),
        "episode 0: array \"indices\" ends the episode at step 4");
  }

  @Test
  void refusesDamagedFile() throws IOException {
    Path file = writeFile(createMinimal().putVector("rewards", "|u1", 'w', 'x', 'y', 'z'));
    String bytes = Files.readString(file, ISO_8859_1);
    Files.writeString(file, bytes.replace("wxyz", "wxyy"), ISO_8859_1);
    assertRefused(file, "array \"rewards\" is truncated or corrupt");
    Files.writeString(file, bytes.substring(0, bytes.length() / 2), ISO_8859_1);
    assertRefused(file, "the file is truncated");
  }

  @Test
  void readsImitationLayoutWithoutLoadingPickledInfos() throws IOException {
    assertThat(readSteps(writeFile(createImitation())))
        .map(Step::toString)
        .containsExactly(
            "0: [0.0] [0.0] 1.0 [1.0]",
            "0: [1.0] [1.0] 2.0 [2.0] terminated",
            "1: [10.0] [0.0] 3.0 [11.0] truncated");
  }

  @Test
  void truncatesImitationEpisodesThatShareTheGreatestLength() throws IOException {
    NpzBuilder builder =
        new NpzBuilder()
            .putVector("obs", "<f4", new double[8])
            .putVector("acts", "<i8", new double[5])
            .putVector("indices", "<i8", 2, 3)
            .putVector("terminal", "|b1", 1, 1, 1);
    assertThat(readSteps(writeFile(builder)))
        .map(Step::ending)
        .containsExactly("", "truncated", "terminated", "", "truncated");
  }

  @Test
  void readsPendulumExpert() {
    String data = System.getProperty("freshet.data");
    assumeThat(data).as("-Dfreshet.data names the directory of pendulum-expert.npz").isNotNull();
    List<Step> steps = readSteps(Path.of(data, "pendulum-expert.npz"));

    assertThat(steps).hasSize(11_200);
    assertThat(steps).filteredOn(step -> step.ending().equals("truncated")).hasSize(56);
    assertThat(steps.stream().mapToDouble(Step::reward).sum() / 56).isCloseTo(-189.4, within(0.05));
  }
}
