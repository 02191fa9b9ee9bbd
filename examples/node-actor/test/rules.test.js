import assert from "node:assert/strict";
import { test } from "node:test";
import { createRule } from "../src/rules.js";
import { assertClose, readGoldenJson } from "../testkit/goldens.js";

const unmaskedCases = readGoldenJson("wire/sampling.json").filter(({ allowed }) => allowed === null);

/** @param {string} ruleType */
function getCases(ruleType) {
  const cases = unmaskedCases.filter(({ rule, action_space }) => rule.type === ruleType && !action_space.parts);
  assert.notEqual(cases.length, 0);
  return cases;
}

for (const ruleType of ["epsilon_greedy", "categorical"]) {
  test(`${ruleType} samples the golden action with the golden probability`, () => {
    for (const { rule, action_space, outputs, action, log_prob } of getCases(ruleType)) {
      const sampleCount = 1000;
      const { sample } = createRule(rule, action_space);
      const matches = Array.from({ length: sampleCount }, (_, i) =>
        sample(outputs, { nextUniform: () => (i + 0.5) / sampleCount }),
      ).filter((result) => result.action[0] === action[0]);
      assertClose([matches[0].logProb, Math.log(matches.length / sampleCount)], [log_prob, log_prob]);
    }
  });
}

test("squashed_gaussian maps the golden noise to the golden action and log_prob", () => {
  for (const { rule, action_space, outputs, noise, action, log_prob } of getCases("squashed_gaussian")) {
    const random = { nextNormal: () => noise.shift(), nextUniform: () => (noise.shift() + 1) / 2 };
    const result = createRule(rule, action_space).sample(outputs, random);
    assertClose([...result.action, result.logProb], [...action, log_prob]);
  }
});

test("categorical never samples a probability of 0 when the outputs sum to less than 1", () => {
  const rule = createRule({ type: "categorical", ensemble: { steps: 1 } }, { type: "discrete", count: 3 });
  assert.deepEqual(rule.sample([0.25, 0.7499, 0], { nextUniform: () => 0.99999 }).action, [1]);
});

test("rejects an unknown rule", () => {
  assert.throws(() => createRule({ type: "search" }, { type: "discrete", count: 3 }), /unsupported rule "search"/);
});

test("rejects a mixture as unsupported", () => {
  const actionSpace = { type: "box", low: [-1], high: [1] };
  const rule = { type: "mixture", components: 2, steps: 1 };
  assert.throws(() => createRule(rule, actionSpace), /unsupported rule "mixture"/);
});
