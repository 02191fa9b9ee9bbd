"""Masks, the environment's own spaces and raw returns, from each kind of actor to the learner."""

import itertools

import gymnasium
import numpy as np
import pytest
from environments import create_scaled_counter
from gymnasium.vector import AutoresetMode

import freshet


def run_vector_actor(client, envs):
    with freshet.VectorActor(envs, client) as actor:
        observations, infos = envs.reset()
        for _ in range(12):
            observations, rewards, terminations, truncations, infos = envs.step(
                actor.act(observations, infos)
            )
            actor.observe(rewards, observations, terminations, truncations, infos)
            if envs.autoreset_mode == AutoresetMode.DISABLED and truncations.any():
                observations, infos = envs.reset(options={"reset_mask": truncations})


def test_actors_honor_masks_and_report_raw_returns(training, tmp_path):
    (tmp_path / "config.yaml").write_text(
        "policy: p\nenv: environments:MaskedCounter\nalgorithm: {name: dqn, network: {hidden: [8]}}"
    )
    training.start(config=tmp_path / "config.yaml")
    # All are created first, because each overwrites the auto-reset mode in the class's metadata.
    vector_envs = [
        gymnasium.vector.SyncVectorEnv(
            [lambda source=source: create_scaled_counter(source)] * 2, autoreset_mode=mode
        )
        for mode, source in itertools.product(AutoresetMode, ["info", "method"])
    ]
    with freshet.Client(training.servers, "p") as client:
        for envs in vector_envs:
            run_vector_actor(client, envs)
        for source in ("info", "method"):
            with freshet.ActorWrapper(create_scaled_counter(source), freshet.Actor(client)) as env:
                env.reset()
                for _ in range(3):
                    env.step(env.act())
        with freshet.Actor(client) as actor:
            with pytest.raises(ValueError, match="obs contains 0; expected an integer from 5 to 8"):
                actor.act(0)
            assert actor.act(5, action_mask=[1, 0, 0, 0, 0]) == -1
    training.process.terminate()

    summary = training.await_summary()
    # NEXT_STEP spends one step in four on resets.
    step_count = 2 * 2 * (9 + 12 + 12) + 2 * 3
    assert summary["ledger"]["admitted"] == summary["ledger"]["received"] == step_count
    assert 0 < summary["mean_return"] <= 3
    for step in training.export_steps():
        assert step["next_obs"] == step["obs"] + 1
        assert step["allowed"] == f"{step['obs']} {step['obs'] + 1}"
        assert np.exp(step["log_prob"]) == pytest.approx(0.5)
