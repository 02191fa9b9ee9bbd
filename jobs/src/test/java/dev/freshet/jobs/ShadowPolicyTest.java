package dev.freshet.jobs;

import static dev.freshet.jobs.JobFixtures.CHUNK_STEPS;
import static dev.freshet.jobs.JobFixtures.createChunks;
import static dev.freshet.jobs.JobFixtures.createConfig;
import static dev.freshet.jobs.JobFixtures.processChunk;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.freshet.jobs.flowcontrol.CreditIssuer;
import dev.freshet.learning.ConfigCompatibility;
import dev.freshet.learning.Learner;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.config.Config;
import dev.freshet.schemas.wire.ChunkRecord;
import dev.freshet.schemas.wire.Progress;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ShadowPolicyTest {
  private static LearnerConfig createShadow(String... overrides) {
    return LearnerConfig.parse(createConfig("policy=s", "shadow_of=p").explicitYaml(), overrides);
  }

  @Test
  void disablesActorsEvaluationJoinAndTargetReturn() {
    LearnerConfig config = createShadow("env=any", "join.window=1s", "stop.mean_return=1");
    for (Config general :
        List.of(config.general(), LearnerConfig.parseStored(config.yaml()).general())) {
      assertThat(general.getSourcePolicy()).isEqualTo("p");
      assertThat(general.actors().count()).isZero();
      assertThat(general.evaluation()).isEmpty();
      assertThat(general.join()).isEmpty();
      assertThat(general.stop().meanReturn()).isEmpty();
    }
    assertThat(createShadow("algorithm={name: bandit}").general().join()).isEmpty();
  }

  @ParameterizedTest
  @CsvSource({
    "shadow_of=s, shadow_of is s",
    "actors.count=1, actors.count must be 0",
    "evaluation.episodes=3, evaluation must be none",
    "rollout.strategy=canary, rollout.strategy must be latest",
    "demonstrations=[a.avro], demonstrations must be empty"
  })
  void rejectsContradictorySetting(String override, String expectedMessage) {
    assertThatThrownBy(() -> createShadow("env=any", override))
        .isInstanceOf(InputException.class)
        .hasMessageContaining(expectedMessage);
  }

  @Test
  void rejectsShadowOfShadowAndDifferentSpaces() {
    assertThatThrownBy(() ->
            ShadowValidator.validateConfigs(
                List.of(createShadow(), createShadow("policy=t", "shadow_of=s"))))
        .hasMessageContaining("policy t has shadow_of=s, which is a shadow");
    assertThatThrownBy(() ->
            ShadowValidator.validateConfigs(
                List.of(createConfig(), createShadow("action={discrete: 3}"))))
        .hasMessageContaining("because it is a shadow of p");
  }

  @Test
  void rejectsChangeOfSourceOnResume() {
    assertThatThrownBy(() ->
            ConfigCompatibility.checkResumable(
                createConfig("policy=s"), createShadow().immutableSettings()))
        .hasMessageContaining("shadow_of is none, but the run began with p");
  }

  @Test
  void ignoresVersionsAndReturnsOfSourceAndIssuesNoCredit() {
    try (Learner learner =
        new Learner(createShadow("staleness.max_lag=0", "staleness.max_lead=1"))) {
      List<Chunk> chunks = createChunks("a", 12);
      chunks.subList(0, 11).forEach(chunk -> processChunk(learner, chunk));
      ChunkRecord newest = chunks.getLast().toAvro();
      newest.setVersion(1_000_000L);
      processChunk(learner, Chunk.fromAvro(newest));
      processChunk(learner, chunks.getFirst());

      Progress progress = learner.progress();
      assertThat(progress.getVersion()).isPositive();
      assertThat(progress.getLedger().getAdmitted()).isEqualTo(12 * CHUNK_STEPS);
      assertThat(progress.getLedger().getDuplicate()).isEqualTo(CHUNK_STEPS);
      assertThat(progress.getEpisodes()).isZero();
      assertThat(new CreditIssuer(learner, 0).pollCredit(0, 0)).isEmpty();
    }
  }
}
