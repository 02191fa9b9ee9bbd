"""Converts a Stable-Baselines3 model to a policy file that selects the same actions."""

import logging
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.torch_layers import CombinedExtractor, FlattenExtractor
from stable_baselines3.common.vec_env import VecNormalize, VecTransposeImage
from torch import Tensor, nn

from freshet.gymnasium_adapter import GymnasiumAdapter
from freshet.policy_file import PolicyFile
from freshet.sb3_layers import Features, LayerConverter, LayerDescription, UnsupportedModelError
from freshet.spaces import Space

# Actors clip the log standard deviation to this range.
_MIN_LOG_STD, _MAX_LOG_STD = -20, 2


def convert_model(model: Any, vec_normalize: Any, env: Any) -> PolicyFile:
    """Implements `Policy.from_sb3`."""
    if not isinstance(model, BaseAlgorithm):
        raise UnsupportedModelError(
            f"it is a {type(model).__name__}; expected a model, such as PPO.load(path)"
        )
    if model.use_sde:
        raise UnsupportedModelError("it has use_sde=True; a policy file has no state-dependent exploration")
    if vec_normalize is None:
        vec_normalize = model.get_vec_normalize_env()
    elif not isinstance(vec_normalize, VecNormalize):
        raise UnsupportedModelError(
            f"vec_normalize is a {type(vec_normalize).__name__}; expected a VecNormalize"
        )
    if isinstance(model.action_space, spaces.Box) and model.action_space.low.dtype.kind != "f":
        raise UnsupportedModelError(f"its action space is {model.action_space}; expected a Box of floats")
    extractor, modules, output_layers, rule = _get_actor(model)
    observation_space = _get_observation_space(model, env, vec_normalize)
    for space in (*_get_leaves(observation_space).values(), model.action_space):
        if np.any(getattr(space, "start", 0)):
            raise UnsupportedModelError(
                f"{space} does not start at 0, and Stable-Baselines3 ignores its start"
            )
    adapter = GymnasiumAdapter(
        SimpleNamespace(observation_space=observation_space, action_space=model.action_space)
    )
    converter = LayerConverter()
    features = _convert_features(converter, model, extractor, adapter.spaces.observation, vec_normalize)
    layers = converter.convert_mlp("dense", features, modules) + output_layers
    for name, tensor in converter.tensors.items():
        if not np.isfinite(tensor).all():
            raise UnsupportedModelError(f"tensor {name} contains NaN or infinity; expected finite values")
    description = {"version": 0, "spaces": adapter.spaces.description, "layers": layers, "rule": rule}
    return PolicyFile(description, converter.tensors, adapter.env_spaces.description)


def _get_actor(model: Any) -> tuple[nn.Module, list[nn.Module], list[LayerDescription], dict[str, Any]]:
    """Returns the features extractor, the modules after it, the layers after those, and the action selector."""
    policy, single_step = model.policy, {"steps": 1, "decay": 0.0}
    # A subclass from another module may override how actions are computed.
    match type(policy).__module__:
        case "stable_baselines3.dqn.policies":
            rule = {"type": "epsilon_greedy", "epsilon": float(model.exploration_rate)}
            return policy.q_net.features_extractor, list(policy.q_net.q_net), [], rule
        case "stable_baselines3.td3.policies":
            rule = {"type": "scaled", "ensemble": single_step}
            return policy.actor.features_extractor, list(policy.actor.mu), [], rule
        case "stable_baselines3.sac.policies":
            actor = policy.actor
            output = _create_linear(
                torch.cat([actor.mu.weight, actor.log_std.weight]),
                torch.cat([actor.mu.bias, actor.log_std.bias]),
            )
            rule = {"type": "squashed_gaussian", "uniform": False}
            return actor.features_extractor, [*actor.latent_pi, output], [], rule
        case "stable_baselines3.common.policies":
            hidden = list(policy.mlp_extractor.policy_net)
            if not isinstance(model.action_space, spaces.Discrete):
                is_box = isinstance(model.action_space, spaces.Box)
                rule = {
                    "type": "factored",
                    "continuous": "clipped_gaussian" if is_box else "squashed_gaussian",
                    "uniform": False,
                    "ensemble": single_step,
                }
                return policy.pi_features_extractor, [*hidden, _create_factored_output(policy)], [], rule
            softmax = {"type": "softmax", "size": int(model.action_space.n)}
            rule = {"type": "categorical", "ensemble": single_step}
            return policy.pi_features_extractor, [*hidden, policy.action_net], [softmax], rule
    raise UnsupportedModelError(
        f"its policy is a {type(policy).__module__}.{type(policy).__name__}; expected the MlpPolicy, CnnPolicy"
        " or MultiInputPolicy of DQN, PPO, A2C, SAC, TD3 or DDPG"
    )


def _create_factored_output(policy: Any) -> nn.Linear:
    """Returns the output layer of an actor-critic policy, with the rows that the factored selector expects."""
    weight, bias = policy.action_net.weight, policy.action_net.bias
    if isinstance(policy.action_space, spaces.MultiBinary):
        # A Bernoulli logit is the second logit of a categorical variable whose first is 0.
        return _create_linear(*(torch.stack([0 * rows, rows], 1).flatten(0, 1) for rows in (weight, bias)))
    if isinstance(policy.action_space, spaces.MultiDiscrete):
        return _create_linear(weight, bias)
    if not torch.equal(policy.log_std, policy.log_std.clamp(_MIN_LOG_STD, _MAX_LOG_STD)):
        raise UnsupportedModelError(
            f"it has log_std={policy.log_std.tolist()}; expected values from {_MIN_LOG_STD} to {_MAX_LOG_STD}"
        )
    return _create_linear(torch.cat([weight, torch.zeros_like(weight)]), torch.cat([bias, policy.log_std]))


def _create_linear(weight: Tensor, bias: Tensor) -> nn.Linear:
    linear = nn.Linear(weight.shape[1], len(weight), device="meta")
    linear.weight, linear.bias = nn.Parameter(weight), nn.Parameter(bias)
    return linear


def _get_leaves(space: Any) -> dict[tuple[str, ...], Any]:
    """Returns each leaf by its path. Stable-Baselines3 has no nested spaces."""
    return {(key,): leaf for key, leaf in space.items()} if isinstance(space, spaces.Dict) else {(): space}


def _get_observation_space(model: Any, env: Any, vec_normalize: Any) -> Any:
    """Returns the observation space without the wrappers that become part of the policy."""
    if env is None:
        env = model.get_env() or getattr(vec_normalize, "__dict__", {}).get("venv")
    model_leaves = _get_leaves(model.observation_space)
    if env is None:
        if any(map(is_image_space, model_leaves.values())):
            logging.getLogger("freshet").warning(
                "the model has no environment, so the policy takes channels-first images; pass env= otherwise"
            )
        return model.observation_space
    while isinstance(env, VecNormalize | VecTransposeImage):
        env = env.venv
    leaves = _get_leaves(env.observation_space)
    if leaves.keys() != model_leaves.keys() or not all(
        _is_same_or_transposed(leaf, model_leaves[path]) for path, leaf in leaves.items()
    ):
        raise UnsupportedModelError(
            f"env has the observation space {env.observation_space}; expected {model.observation_space}"
        )
    return env.observation_space


def _is_same_or_transposed(env_space: Any, model_space: Any) -> bool:
    if not (isinstance(env_space, spaces.Box) and isinstance(model_space, spaces.Box)):
        return bool(env_space == model_space)
    shape = env_space.shape
    return model_space.shape == shape or (len(shape) == 3 and model_space.shape == (shape[2], *shape[:2]))


def _convert_features(
    converter: LayerConverter, model: Any, extractor: nn.Module, space: Space, vec_normalize: Any
) -> Features:
    """Converts the normalizers and extractors. A policy file sorts the leaves by key, which a model may not."""
    extractors: dict[tuple[str, ...], Any]
    if type(extractor) is CombinedExtractor:
        extractors = {(key,): module for key, module in extractor.extractors.items()}
    else:
        is_flat = type(extractor) is FlattenExtractor
        extractors = {column.path: nn.Flatten() if is_flat else extractor for column in space.columns}
    statistics = vec_normalize.obs_rms if vec_normalize and vec_normalize.norm_obs else {}
    statistics = (
        {(key,): rms for key, rms in statistics.items()} if isinstance(statistics, dict) else {(): statistics}
    )
    model_leaves = _get_leaves(model.observation_space)
    if unknown_paths := statistics.keys() - model_leaves.keys():
        raise UnsupportedModelError(
            f"VecNormalize has statistics for the keys {sorted(unknown_paths)}; expected {sorted(model_leaves)}"
        )
    leaves: dict[tuple[str, ...], Features] = {}
    for column in space.columns:
        model_space = model_leaves[column.path]
        leaf = converter.convert_extractor(
            column, extractors[column.path], model_space, model.policy.normalize_images
        )
        if rms := statistics.get(column.path):
            leaf.layers.insert(0, converter.convert_normalizer(column, rms, model_space.shape, vec_normalize))
        leaves[column.path] = leaf
    if len(leaves) == 1:
        return leaf
    offsets = dict(
        zip(extractors, np.cumsum([0, *(len(leaves[path].indices) for path in extractors)]), strict=False)
    )
    branches = [{"inputs": column.size, "layers": leaves[column.path].layers} for column in space.columns]
    return Features(
        [{"type": "branches", "branches": branches}],
        np.concatenate([leaf.indices + offsets[path] for path, leaf in leaves.items()]),
        np.concatenate([leaf.scales for leaf in leaves.values()]),
    )
