"""An imported Stable-Baselines3 model selects the same actions as the original."""

import re

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces
from helpers import await_stderr, run_command, start_command
from local_policies import StubEnv
from sb3_environments import (
    BOX,
    CHANNELS_FIRST,
    CHANNELS_LAST,
    DISCRETE,
    UNSORTED_DICT,
    VECTOR,
    BoxReplay,
    DiscreteReplay,
)
from stable_baselines3 import A2C, DQN, PPO, SAC, TD3
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import FlattenExtractor
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize
from test_export import assert_exports_match

import freshet


def create_model(algorithm, policy, env, **policy_kwargs):
    """Returns a model whose random weights are large enough for its actions to depend on the observation."""
    options = {} if algorithm in (PPO, A2C) else {"buffer_size": 1}
    model = algorithm(policy, env, seed=0, policy_kwargs={"net_arch": [16, 8]} | policy_kwargs, **options)
    for name, parameter in model.policy.named_parameters():
        if parameter.ndim > 1:
            parameter.data.normal_(0, 1.5 / parameter[0].numel() ** 0.5)
            # Zero-sum rows keep the mean brightness of an image from deciding every action.
            parameter.data -= parameter.data.mean(tuple(range(1, parameter.ndim)), keepdim=True)
        else:
            parameter.data.normal_(0, 0.5 if name == "log_std" else 0.02)
    return model


def assert_actions_match(model, policy, observation_space, normalize=lambda observation: observation):
    observation_space.seed(0)
    observations = [observation_space.sample() for _ in range(40)]
    expected = np.array([model.predict(normalize(value), deterministic=True)[0] for value in observations])
    assert len(np.unique(expected, axis=0)) > 1
    np.testing.assert_allclose([policy.act(value) for value in observations], expected, 0, 1e-5)
    return observations


@pytest.mark.parametrize(
    ("algorithm", "policy_name", "observation_space", "action_space", "policy_kwargs"),
    [
        (DQN, "MlpPolicy", VECTOR, DISCRETE, {}),
        (DQN, "MlpPolicy", spaces.Discrete(9), DISCRETE, {"net_arch": []}),
        (DQN, "MlpPolicy", CHANNELS_LAST, DISCRETE, {}),
        (DQN, "CnnPolicy", CHANNELS_FIRST, DISCRETE, {}),
        (PPO, "MlpPolicy", VECTOR, DISCRETE, {}),
        (PPO, "CnnPolicy", CHANNELS_LAST, DISCRETE, {"share_features_extractor": False}),
        (A2C, "MultiInputPolicy", UNSORTED_DICT, DISCRETE, {"activation_fn": torch.nn.ReLU}),
        (PPO, "MlpPolicy", VECTOR, BOX, {}),
        (PPO, "MlpPolicy", VECTOR, spaces.MultiDiscrete([2, 4]), {}),
        (PPO, "MlpPolicy", VECTOR, spaces.MultiBinary(3), {}),
        (SAC, "MlpPolicy", VECTOR, BOX, {}),
        (SAC, "CnnPolicy", CHANNELS_LAST, BOX, {}),
        (SAC, "CnnPolicy", spaces.Box(-1, 1, (2, 44, 52)), BOX, {"normalize_images": False}),
        (SAC, "MlpPolicy", CHANNELS_FIRST, BOX, {}),
        (SAC, "MultiInputPolicy", UNSORTED_DICT, BOX, {}),
        (TD3, "MlpPolicy", VECTOR, BOX, {}),
    ],
)
def test_saved_import_and_its_exports_match_model(
    algorithm, policy_name, observation_space, action_space, policy_kwargs, tmp_path
):
    model = create_model(algorithm, policy_name, StubEnv(observation_space, action_space), **policy_kwargs)
    freshet.Policy.from_sb3(model).save(tmp_path / "policy.safetensors")
    policy = freshet.Policy.load(tmp_path)
    observations = assert_actions_match(model, policy, observation_space)
    assert_exports_match(policy, [[observation] for observation in observations], tmp_path)


@pytest.mark.parametrize(
    ("policy_name", "space", "keys"),
    [("MlpPolicy", VECTOR, None), ("MultiInputPolicy", UNSORTED_DICT, ["velocity"])],
)
def test_import_includes_vec_normalize(policy_name, space, keys, tmp_path):
    env = VecNormalize(
        DummyVecEnv([lambda: StubEnv(space, BOX)]), clip_obs=1.5, epsilon=0.1, norm_obs_keys=keys
    )
    (env.obs_rms["velocity"] if keys else env.obs_rms).update(np.random.default_rng(0).normal(1, 0.5, (9, 4)))
    model = create_model(SAC, policy_name, env)
    assert_actions_match(model, freshet.Policy.from_sb3(model), space, env.normalize_obs)

    model.save(tmp_path / "model.zip")
    policy = freshet.Policy.from_sb3(SAC.load(tmp_path / "model.zip"), env)
    assert_actions_match(model, policy, space, env.normalize_obs)


@pytest.mark.parametrize("algorithm", [PPO, SAC])
def test_sampled_actions_have_distribution_of_model(algorithm):
    model = create_model(algorithm, "MlpPolicy", StubEnv(VECTOR, BOX))
    policy, rng, observation = (
        freshet.Policy.from_sb3(model),
        np.random.default_rng(0),
        np.float32([1, 0, -1, 2]),
    )
    expected = model.predict(np.tile(observation, (4000, 1)))[0]
    actual = np.array([policy.act(observation, False, rng) for _ in range(4000)])
    for statistic in (np.mean, np.std):
        assert (abs(statistic(actual, 0) - statistic(expected, 0)) < 0.03 * (BOX.high - BOX.low)).all()


def test_env_determines_image_layout_of_loaded_model(tmp_path, caplog):
    env = StubEnv(CHANNELS_LAST, BOX)
    create_model(SAC, "CnnPolicy", env).save(tmp_path / "model.zip")
    model = SAC.load(tmp_path / "model.zip")
    assert_actions_match(model, freshet.Policy.from_sb3(model, env=env), CHANNELS_LAST)
    assert_actions_match(model, freshet.Policy.from_sb3(model), model.observation_space)
    assert "takes channels-first images" in caplog.text
    with pytest.raises(ValueError, match="env has the observation space Box"):
        freshet.Policy.from_sb3(model, env=StubEnv(VECTOR, BOX))


class CustomExtractor(FlattenExtractor):
    pass


class CustomPolicy(ActorCriticPolicy):
    pass


@pytest.mark.parametrize(
    ("create", "reason"),
    [
        (
            lambda env: PPO("MlpPolicy", env, policy_kwargs={"activation_fn": torch.nn.ELU}),
            "has a ELU module",
        ),
        (
            lambda env: PPO("MlpPolicy", env, policy_kwargs={"features_extractor_class": CustomExtractor}),
            "features extractor CustomExtractor",
        ),
        (lambda env: PPO(CustomPolicy, env), "its policy is a test_sb3_import.CustomPolicy"),
        (lambda env: PPO("MlpPolicy", StubEnv(VECTOR, BOX), use_sde=True), "use_sde=True"),
        (lambda env: PPO("MlpPolicy", StubEnv(spaces.Discrete(3, start=1), DISCRETE)), "does not start at 0"),
        (lambda env: PPO("MlpPolicy", StubEnv(VECTOR, BOX), policy_kwargs={"log_std_init": 3}), "log_std="),
        (lambda env: "model.zip", "it is a str"),
    ],
)
def test_rejects_model_that_cannot_be_represented(create, reason):
    model = create(StubEnv(VECTOR, DISCRETE))
    with pytest.raises(ValueError, match=f"cannot import the model: .*{reason}"):
        freshet.Policy.from_sb3(model)


def write_config(directory, env_id, algorithm):
    file = directory / "config.yaml"
    file.write_text(
        f"policy: p\nenv: {env_id}\nalgorithm: {algorithm}\nevaluation: none\nstop: {{env_steps: 8}}"
    )
    return file


@pytest.mark.parametrize(
    ("algorithm", "factory", "reason"),
    [
        (DQN, DiscreteReplay, "its image encoder"),
        (SAC, BoxReplay, "its image encoder"),
        (PPO, BoxReplay, "it clips"),
    ],
)
def test_java_selects_same_actions_and_init_reports_reason(algorithm, factory, reason, tmp_path):
    env = factory()
    model = create_model(algorithm, "MultiInputPolicy", env)
    freshet.Policy.from_sb3(model).save(tmp_path / "initial.safetensors")
    observation, expected_return, is_done = env.reset()[0], 0, False
    while not is_done:
        observation, reward, is_done, *_ = env.step(model.predict(observation, deterministic=True)[0])
        expected_return += reward
    env_id = f"sb3_environments:{factory.__name__}"
    result = run_command("evaluate", tmp_path / "initial.safetensors", "--env", env_id, "--episodes", 1)
    assert result["mean_return"] == pytest.approx(expected_return, abs=1e-3)

    config = write_config(tmp_path, env_id, f"{{name: {algorithm.__name__.lower()}}}")
    process = start_command(
        "train", config, "--out", tmp_path / "run", "--init", tmp_path / "initial.safetensors"
    )
    assert f"no config matches the policy file, because {reason}" in await_stderr(process)


def test_training_starts_from_import_with_the_settings_that_the_error_lists(tmp_path):
    env = VecNormalize(DummyVecEnv([lambda: gymnasium.make("Pendulum-v1")]))
    env.obs_rms.update(np.random.default_rng(0).normal(0.1, 0.5, (9, 3)))
    model = create_model(SAC, "MlpPolicy", env, activation_fn=torch.nn.Tanh)
    freshet.Policy.from_sb3(model).save(tmp_path / "initial.safetensors")
    config = write_config(tmp_path, "gymnasium.envs.classic_control:PendulumEnv", "{name: sac}")
    arguments = ("train", config, "--out", tmp_path / "run", "--init", tmp_path / "initial.safetensors")

    settings = re.search("requires (.*), but", await_stderr(start_command(*arguments)))[1].split(" and ")
    assert len(settings) == 3
    summary = run_command(*arguments, *(f"--set={setting}" for setting in settings))

    assert summary["updates"] == 0
    assert_actions_match(
        model, freshet.Policy.load(tmp_path / "run"), env.observation_space, env.normalize_obs
    )
