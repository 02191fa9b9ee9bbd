package dev.freshet.cli.commands;

import static dev.freshet.cli.CliInvocation.runForJson;
import static dev.freshet.cli.CliInvocation.runInProcess;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;
import static org.assertj.core.api.Assertions.withinPercentage;
import static org.assertj.core.api.Assumptions.assumeThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.freshet.cli.CliInvocation;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.SplittableRandom;
import java.util.random.RandomGenerator;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class EstimateCommandTest {
  private static final String CONFIG =
      """
      policy: p
      observation: {user: {hashed: 1000}, age: {shape: [1]}}
      action: {discrete: 4}
      columns: {action: item, reward: click, probability: p, allowed: stock}
      algorithm: {name: bandit}
      """;

  @TempDir Path directory;

  private CliInvocation runEstimate(String config, String csv) throws IOException {
    return runInProcess(
        "estimate",
        "uniform",
        "--config",
        Files.writeString(directory.resolve("c.yaml"), config),
        "--from",
        Files.writeString(directory.resolve("log.csv"), csv));
  }

  @Test
  void matchesReferenceEstimatesOnOpenBanditLog() throws IOException {
    String data = System.getProperty("freshet.data");
    assumeThat(data)
        .as("-Dfreshet.data names the directory of open-bandit-men-thompson.csv")
        .isNotNull();
    JsonNode result =
        runForJson(
            "estimate",
            "uniform",
            "--config",
            "../examples/open-bandit.yaml",
            "--from",
            Path.of(data, "open-bandit-men-thompson.csv"));
    assertThat(result.at("/ips/value").asDouble()).isCloseTo(0.00300863, within(5e-9));
    assertThat(result.at("/snips/value").asDouble()).isCloseTo(0.00318942, within(5e-9));
    assertThat(result.at("/logging/value").asDouble()).isCloseTo(0.0069, within(1e-12));
    assertThat(result.get("effective_sample_size").asDouble()).isCloseTo(655.7, within(0.05));
    // The uniform policy's own log has 46 clicks in 10,000 decisions.
    for (String estimator : List.of("ips", "snips", "dr")) {
      JsonNode estimate = result.get(estimator);
      assertThat(0.0046)
          .as(estimator)
          .isBetween(estimate.get("low").asDouble(), estimate.get("high").asDouble());
    }
  }

  @Test
  void matchesReferenceEstimatesOnVowpalWabbitLogs() throws IOException {
    String data = System.getProperty("freshet.data");
    assumeThat(data).as("-Dfreshet.data names the directory of vw/").isNotNull();
    Path text = Path.of(data, "vw/cb_load.dat");
    // Each of its decisions has seven actions.
    double expectedIps =
        Files.readAllLines(text).stream()
            .filter(line -> line.startsWith("0:"))
            .map(line -> line.split("[: ]", -1))
            .mapToDouble(label -> -Double.parseDouble(label[1]) / 7 / Double.parseDouble(label[2]))
            .average()
            .orElseThrow();

    assertThat(estimateUniformIps(text, "vw")).isCloseTo(expectedIps, within(1e-6));
    assertThat(estimateUniformIps(Path.of(data, "vw/dsjson_cb.json"), "dsjson"))
        .isCloseTo(0.15345268, within(1e-7));
  }

  private static double estimateUniformIps(Path log, String format) throws IOException {
    return runForJson(
            "estimate",
            "uniform",
            "--config",
            "../examples/vw-log.yaml",
            "--from",
            log,
            "--format",
            format)
        .at("/ips/value")
        .asDouble();
  }

  @Test
  void doublyRobustEstimateLearnsRewardsFromCategoriesAndNumbers() throws IOException {
    RandomGenerator random = new SplittableRandom(0);
    StringBuilder csv = new StringBuilder("stock,p,click,item,user,age\n");
    double uniformRewardSum = 0;
    int rowCount = 4000;
    for (int row = 0; row < rowCount; row++) {
      int user = random.nextInt(2);
      int age = random.nextInt(-1000, 1000);
      // The allowed actions vary, so an action's index among them does not identify it.
      int rareItem = 2 + random.nextInt(2);
      double rareReward = (rareItem == 2 + user ? 10 : -10) + age / 100.0;
      uniformRewardSum += rareReward / 2;
      csv.append("0 " + rareItem)
          .append(random.nextInt(10) == 0 ? ",0.1," + rareReward + "," + rareItem : ",0.9,0,0")
          .append(",user" + user + "," + age + "\n");
    }
    JsonNode result = runEstimate(CONFIG, csv.toString()).parseJson();
    assertThat(uniformRewardSum / rowCount)
        .isBetween(result.at("/dr/low").asDouble(), result.at("/dr/high").asDouble());
    assertThat(result.at("/dr/high").asDouble() - result.at("/dr/low").asDouble())
        .isLessThan(0.65 * (result.at("/ips/high").asDouble() - result.at("/ips/low").asDouble()));
  }

  @Test
  void intervalsAllowForConfiguredRewardBounds() throws IOException {
    String csv = "stock,p,click,item,user,age\n" + ",0.25,0,2,ann,30\n".repeat(100);
    JsonNode unbounded = runEstimate(CONFIG, csv).parseJson();
    JsonNode bounded = runEstimate(CONFIG + "reward: {min: -2, max: 50}", csv).parseJson();
    double maxRate = 1 - Math.pow(0.025, 1.0 / 100);
    assertThat(unbounded.at("/dr/low").asDouble()).isZero();
    assertThat(unbounded.at("/dr/high").asDouble()).isCloseTo(maxRate, withinPercentage(1));
    assertThat(bounded.at("/dr/low").asDouble()).isCloseTo(-2 * maxRate, withinPercentage(1));
    assertThat(bounded.at("/dr/high").asDouble()).isCloseTo(50 * maxRate, withinPercentage(1));
  }

  @Test
  void uniformPolicySamplesOnlyAllowedActions() throws IOException {
    JsonNode result =
        runEstimate(
                CONFIG,
                "\uFEFFMy shop\r\nStock;P;Click;Item;User;Age\r\n0 2;0,25;1;2;ann;30\r\n\r\n;0,5;3;1;;41\r\n")
            .parseJson();
    assertThat(result.at("/ips/value").asDouble()).isCloseTo((2 + 1.5) / 2, within(1e-6));
    assertThat(result.get("poor_overlap").asText()).contains("effective sample size");
  }

  @Test
  void rejectsLogsThatCannotBeEvaluated() throws IOException {
    String header = "stock,p,click,item,user,age\n";
    assertThat(
            runEstimate(CONFIG.replace("probability: p, ", ""), header + ",0.5,1,2,ann,30")
                .getValidationError())
        .contains("has no action probability", "columns.probability");
    assertThat(runEstimate(CONFIG, header + ",0,1,2,ann,30").getValidationError())
        .contains("log.csv:2: column p is \"0\"");
    assertThat(runEstimate(CONFIG, header + ",50,1,2,ann,30").getValidationError())
        .contains("is \"50\", which is not a probability above 0 and at most 1");
    assertThat(runEstimate(CONFIG, header + "0 1,0.5,1,2,ann,30").getValidationError())
        .contains("not allowed");
    assertThat(runEstimate(CONFIG, "stock,p,click,item,user\n").getValidationError())
        .contains("column age is missing");
  }
}
