package dev.freshet.jobs.routing;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.Arrays;
import java.util.IntSummaryStatistics;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class PolicyKeyAssignerTest {
  private static List<String> createPolicyNames(int from, int to) {
    return IntStream.range(from, to).mapToObj(n -> "policy-" + n).toList();
  }

  private static int computeImbalance(PolicyKeyAssigner.Keys keys, int subtaskCount) {
    int[] loads = new int[subtaskCount];
    keys.byPolicy()
        .values()
        .forEach(key -> loads[PolicyKeyAssigner.getSubtaskIndex(key, subtaskCount)]++);
    IntSummaryStatistics statistics = Arrays.stream(loads).summaryStatistics();
    return statistics.getMax() - statistics.getMin();
  }

  @Test
  void balancesPoliciesAcrossSubtasks() {
    for (int subtaskCount : List.of(1, 2, 3, 5, 7, 16, 100, 128)) {
      for (int policyCount : List.of(1, 2, 6, 8, 33, 300)) {
        assertThat(
                computeImbalance(
                    new PolicyKeyAssigner(createPolicyNames(0, policyCount), subtaskCount)
                        .assignKeys(List.of()),
                    subtaskCount))
            .as("%d on %d", policyCount, subtaskCount)
            .isLessThanOrEqualTo(1);
      }
    }
  }

  @Test
  void staysBalancedWhenParallelismDoubles() {
    PolicyKeyAssigner.Keys keys =
        new PolicyKeyAssigner(createPolicyNames(0, 8), 1).assignKeys(List.of());
    assertThat(List.of(2, 4, 8))
        .allMatch(subtaskCount -> computeImbalance(keys, subtaskCount) == 0);
  }

  @Test
  void retainsExistingKeysAndRebalancesNewPoliciesAfterRetirement() {
    Map<String, String> before =
        new PolicyKeyAssigner(createPolicyNames(0, 6), 3).assignKeys(List.of()).byPolicy();
    PolicyKeyAssigner.Keys after =
        new PolicyKeyAssigner(createPolicyNames(3, 9), 3).assignKeys(List.copyOf(before.values()));
    assertThat(createPolicyNames(3, 6))
        .allMatch(policy -> after.byPolicy().get(policy).equals(before.get(policy)));
    assertThat(after.retired())
        .containsExactlyElementsOf(createPolicyNames(0, 3).stream().map(before::get).toList());
    assertThat(computeImbalance(after, 3)).isZero();
  }
}
