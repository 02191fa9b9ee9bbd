"""The sub-environments of a simulator process, driven as the Java side drives them."""

import gymnasium
import numpy as np
import pytest
from environments import VariableCounter, create_vector_counter

from freshet.sub_envs import IndependentEnvs, SynchronousEnvs

MODES = ["NextStep", "SameStep", "Disabled"]


def collect_transitions(envs, env_count, round_count):
    """Takes each mask's last allowed action. Returns each sub-environment's observations and results."""
    transitions = [[] for _ in range(env_count)]
    pending, seeds = {}, dict.fromkeys(range(env_count), 0)
    for _ in range(round_count):
        acting, pending = pending, {}
        actions = {index: action for index, (_, action) in acting.items()}
        for result in envs.advance(actions, dict(seeds)):
            if result.is_reset:
                seeds.pop(result.env_index, None)
            else:
                transitions[result.env_index].append((acting[result.env_index][0], result))
            if result.truncated:
                seeds[result.env_index] = 0
            else:
                pending[result.env_index] = result.observation, np.flatnonzero(result.mask)[-1] - 1
    return transitions


def assert_complete_episodes(transitions, length):
    expected = [(5 + step, 6 + step, 1, step == length - 1) for step in range(length)] * len(transitions)
    actual = [(start, result.observation, result.reward, result.truncated) for start, result in transitions]
    assert len(actual) >= 2 * length and actual == expected[: len(actual)]
    assert {result.info["length"] for _, result in transitions if result.truncated} == {length}


@pytest.mark.parametrize("mask_source", ["info", "method"])
@pytest.mark.parametrize("mode", MODES)
def test_vector_env_reports_final_observations_and_no_reset_as_a_step(mode, mask_source):
    envs = SynchronousEnvs(create_vector_counter(mode, mask_source))
    for index, transitions in enumerate(collect_transitions(envs, envs.resize(1), 12)):
        assert_complete_episodes(transitions, index + 1)


def test_independent_envs_have_their_own_episodes_and_masks():
    lengths = iter((2, 3))
    envs = IndependentEnvs(VariableCounter(1, "method"), lambda: VariableCounter(next(lengths), "method"))
    for index, transitions in enumerate(collect_transitions(envs, envs.resize(3), 12)):
        assert_complete_episodes(transitions, index + 1)


def test_same_step_mode_ignores_the_vector_wrappers_incomplete_returns():
    envs = gymnasium.wrappers.vector.RecordEpisodeStatistics(create_vector_counter("SameStep"))
    transitions = collect_transitions(SynchronousEnvs(envs), 3, 7)[2]
    assert ["episode" in result.info for _, result in transitions if result.truncated] == [False, False]


def test_partial_reset_retains_the_other_raw_returns():
    envs = gymnasium.wrappers.vector.RecordEpisodeStatistics(create_vector_counter("Disabled"))
    transitions = collect_transitions(SynchronousEnvs(envs), 3, 7)[2]
    assert [result.info["episode"]["r"] for _, result in transitions if result.truncated] == [3, 3]


@pytest.mark.parametrize("mode", MODES)
def test_vector_env_resets_an_unfinished_episode_on_request(mode):
    envs = SynchronousEnvs(create_vector_counter(mode))
    list(envs.advance({}, {0: 0}))
    results = [result for result in envs.advance({0: 0, 1: 0}, {2: 0}) if result.env_index == 2]
    assert [(result.is_reset, result.observation) for result in results] == [(True, 5)]
