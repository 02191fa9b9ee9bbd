package dev.freshet.schemas.purge;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.freshet.schemas.InputException;
import java.util.List;
import java.util.SplittableRandom;
import java.util.random.RandomGenerator;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class PurgeRuleTest {
  /** The chunk is of actor 0xa, with id 0xb, at offset 10 of partition 1. */
  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "actor=a id=b offsets=0,10..0,11 | -1 | true",
        "actor=c offsets=..0,11 | -1 | false",
        "actor=a id=c offsets=..0,11 | -1 | false",
        "offsets=0,11..0,20 | -1 | false",
        "issued=900 offsets=..20,10 | -1 | false",
        "offsets=..20 | -1 | false",
        // A decision that was pending in the join, and one that was made after the command.
        "issued=501 offsets=..0,5 | 500 | true",
        "issued=500 offsets=..0,5 | 500 | false",
        // A decision in the log matches even if its decider's clock is ahead.
        "issued=400 offsets=..0,11 | 500 | true",
        "issued=900 offsets=0,11..0,20 | 500 | false",
        "since=500 until=501 offsets=0,0..0,0 | 500 | true",
        "since=501 issued=900 offsets=..0,20 | 500 | false",
        "until=500 offsets=..0,20 | 500 | false"
      })
  void matchesByOffsetOrDecisionTime(String text, long decisionMillis, boolean expected) {
    PurgeRule rule = PurgeRule.parse(text);

    assertThat(rule.matches(new Provenance(0xa, 0xb, 1, 10, decisionMillis))).isEqualTo(expected);
    assertThat(rule.toText()).isEqualTo(text);
  }

  @ParameterizedTest
  @ValueSource(strings = {"", "actor=a", "offsets=1,..2", "offsets=..99999999999999999999"})
  void rejectsMalformedText(String text) {
    assertThatThrownBy(() -> PurgeRule.parse(text))
        .isInstanceOf(InputException.class)
        .hasMessageStartingWith("invalid purge rule");
  }

  @Test
  void parsesOffsetsOfManyPartitions() {
    List<Long> offsets = new SplittableRandom(0).longs(1000, 0, 1L << 40).boxed().toList();
    PurgeRule rule = PurgeRule.EMPTY.toRollbackRule(offsets, offsets);

    assertThat(PurgeRule.parse(rule.toText())).isEqualTo(rule);
  }

  @Test
  void hashesNamesWithFnv1a() {
    assertThat(Provenance.hashName("foobar")).isEqualTo(0x85944171f73967e8L);
  }

  @Test
  void indexAgreesWithLinearSearch() {
    RandomGenerator random = new SplittableRandom(0);
    PurgeRuleIndex index = new PurgeRuleIndex();
    for (int count = 0; count < 100; count++) {
      long offset = random.nextInt(100);
      index.addRule(
          PurgeRule.parse(
              "actor=%x id=%x offsets=%d..%d"
                  .formatted(random.nextInt(4), random.nextInt(4), offset, offset + 2)));
    }
    for (int count = 0; count < 2000; count++) {
      Provenance chunk =
          new Provenance(random.nextInt(1, 5), random.nextInt(5), 0, random.nextInt(100), -1);
      assertThat(index.matches(chunk))
          .isEqualTo(index.getRules().stream().anyMatch(rule -> rule.matches(chunk)));
    }
  }
}
