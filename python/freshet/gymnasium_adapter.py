"""Reads a Gymnasium environment's spaces, action masks and `info` conventions."""

import json
import logging
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv, VectorWrapper
from numpy.typing import NDArray

from freshet.env_spaces import EnvDescription, EnvSpaces
from freshet.spaces import Description, Spaces

# The limit of the learner's `Space.MAX_WIDTH`.
_MAX_ACTION_OUTPUTS = 1 << 20
_LOGGER = logging.getLogger("freshet")
_INFO_KEYS = ("action_mask", "episode", "intervene_action")


class GymnasiumAdapter:
    """Adapts one environment or vector environment.

    Attributes:
        env_spaces: The environment's own spaces.
        spaces: The learner's spaces, which take and return the environment's values.

    Raises:
        ValueError: A space is unsupported, or a wrapper normalizes observations with running statistics.
    """

    def __init__(self, env: Any) -> None:
        _check_normalizers(env)
        observation_space, action_space = (
            (env.single_observation_space, env.single_action_space)
            if isinstance(env, VectorEnv)
            else (env.observation_space, env.action_space)
        )
        description = {
            "observation": _describe_space(observation_space, is_action=False),
            "action": _describe_space(action_space, is_action=True),
        }
        self.env_spaces = describe_env_spaces(observation_space, action_space)
        self.spaces = Spaces(description, self.env_spaces)
        self._mask_method = _find_mask_method(env)
        self._supports_masks = isinstance(action_space, spaces.Discrete)
        self._has_warned = False

    def get_action_mask(self, info: Mapping[str, Any]) -> Any:
        """Returns the mask of the current observation, from `info` or else `action_masks()`, or None."""
        mask = self.get_info_mask(info)
        return self.call_mask_method() if mask is None else mask

    def get_info_mask(self, info: Mapping[str, Any]) -> Any:
        """Returns `info["action_mask"]`, or None."""
        return self._filter_mask(info.get("action_mask"))

    def call_mask_method(self) -> Any:
        """Returns `action_masks()`, with one row per sub-environment of a vector environment, or None."""
        return self._filter_mask(self._mask_method()) if self._mask_method else None

    def complete_masks(self, masks: list[Any]) -> list[Any]:
        """Replaces each None in a vector environment's `masks` with its row of `action_masks()`, if any."""
        if any(mask is None for mask in masks) and (rows := self.call_mask_method()) is not None:
            return [row if mask is None else mask for mask, row in zip(masks, rows, strict=True)]
        return masks

    def _filter_mask(self, mask: Any) -> Any:
        if mask is None or self._supports_masks:
            return mask
        if not self._has_warned:
            self._has_warned = True
            _LOGGER.warning("the environment's action mask is ignored; masks need a Discrete action space")
        return None


def get_episode_return(info: Mapping[str, Any]) -> float | None:
    """Returns the raw return that `RecordEpisodeStatistics` reports on an episode's last step, or None."""
    statistics = info.get("episode")
    if isinstance(statistics, Mapping) and "r" in statistics:
        return float(np.ravel(statistics["r"]).item())
    return None


def get_final_info(infos: Mapping[str, Any], index: int, mode: AutoresetMode) -> dict[str, Any]:
    """Returns the info of the step that ended a sub-environment's episode, with every array's value."""
    # After a same-step reset, `infos` describes the next episode. It also has the statistics of the vector
    # `RecordEpisodeStatistics`, but in this mode those omit an episode's first reward.
    final_infos = infos.get("final_info", {}) if mode == AutoresetMode.SAME_STEP else infos
    return _unbatch_arrays(final_infos, index) | unbatch_info(final_infos, index)


def get_autoreset_mode(envs: VectorEnv[Any, Any, Any]) -> AutoresetMode:
    """Returns how `envs` starts the next episode of a sub-environment."""
    # Gymnasium also writes the mode to `metadata`, which all instances of an environment class share.
    mode = getattr(envs.unwrapped, "autoreset_mode", None) or envs.metadata.get("autoreset_mode")
    return AutoresetMode(mode or AutoresetMode.NEXT_STEP)


def _unbatch_arrays(infos: Mapping[str, Any], index: int) -> dict[str, Any]:
    """Returns one sub-environment's values of all info keys whose batch is an array."""
    keys = [
        key
        for key, batch in infos.items()
        if isinstance(batch, np.ndarray)
        and batch.ndim
        and index < len(batch)
        and not str(key).startswith("_")
    ]
    return unbatch_info(infos, index, keys)


def unbatch_info(infos: Mapping[str, Any], index: int, keys: Iterable[str] = _INFO_KEYS) -> dict[str, Any]:
    """Returns one sub-environment's values of `keys`."""
    # Gymnasium batches each key's values, and stores their presence flags under "_" + key.
    return {
        key: _index_batch(infos[key], index)
        for key in keys
        if key in infos and (f"_{key}" not in infos or infos[f"_{key}"][index])
    }


def _index_batch(batch: Any, index: int) -> Any:
    if isinstance(batch, dict):
        return {key: _index_batch(item, index) for key, item in batch.items()}
    return batch[index]


def _iterate_wrappers(env: Any) -> Iterator[Any]:
    """Yields each wrapper from the outermost inward, and then the unwrapped environment."""
    while isinstance(env, gymnasium.Wrapper | VectorWrapper):
        yield env
        env = env.env
    yield env


def _sub_envs_have_attribute(env: Any, name: str) -> bool:
    return isinstance(env, SyncVectorEnv | AsyncVectorEnv) and all(env.call("has_wrapper_attr", name))


def _find_mask_method(env: Any) -> Callable[[], Any] | None:
    for layer in _iterate_wrappers(env):
        if callable(method := getattr(layer, "action_masks", None)):
            return method  # type: ignore[no-any-return]
    return (lambda: layer.call("action_masks")) if _sub_envs_have_attribute(layer, "action_masks") else None


def _check_normalizers(env: Any) -> None:
    """Detects Gymnasium's normalizing wrappers by the attributes that hold their running statistics."""
    layers = list(_iterate_wrappers(env))
    if any(hasattr(layer, "obs_rms") and getattr(layer, "update_running_mean", True) for layer in layers) or (
        _sub_envs_have_attribute(layers[-1], "obs_rms")
        and _sub_envs_have_attribute(layers[-1], "update_running_mean")
        and any(layers[-1].get_attr("update_running_mean"))
    ):
        raise ValueError(
            "the environment has a NormalizeObservation wrapper, whose running statistics differ between"
            " actors and are not saved with the policy; remove it, and set algorithm.normalize_observations=true"
        )
    for index, layer in enumerate(layers):
        if hasattr(layer, "return_rms") and not (
            any(hasattr(inner, "episode_returns") for inner in layers[index:])
            or _sub_envs_have_attribute(layers[-1], "episode_returns")
        ):
            _LOGGER.warning(
                "returns are reported after NormalizeReward; for raw returns, apply RecordEpisodeStatistics first"
            )


def _get_subspaces(space: spaces.Space[Any]) -> dict[Any, spaces.Space[Any]]:
    if isinstance(space, spaces.Tuple):
        return dict(enumerate(space.spaces))
    return dict(space.spaces) if isinstance(space, spaces.Dict) else {}


def _encode_bound(bound: NDArray[Any]) -> list[float | str]:
    """JSON has no infinite numbers, so they are the strings `Infinity` and `-Infinity`."""
    return [json.dumps(value) if math.isinf(value) else value for value in bound.ravel().tolist()]


def _encode_action_bound(bound: NDArray[Any]) -> list[float | str]:
    """Rounds to float32, so a float64 bound outside that range becomes infinite."""
    with np.errstate(over="ignore"):
        return _encode_bound(bound.astype(np.float32))


def _describe_multi_discrete_action(space: spaces.Space[Any]) -> EnvDescription | None:
    """Describes an action that is an array of bounded integers. Returns None for any other space."""
    match space:
        case spaces.MultiDiscrete():
            counts, starts = space.nvec, space.start
        case spaces.MultiBinary():
            counts, starts = np.full(space.shape, 2), np.zeros(space.shape, int)
        case spaces.Box() if space.low.dtype.kind in "biu" and space.is_bounded():
            starts = space.low.astype(np.int64)
            counts = space.high.astype(np.int64) - starts + 1
        case _:
            return None
    if counts.sum(dtype=np.float64) > _MAX_ACTION_OUTPUTS:
        raise ValueError(
            f"action space {space} has more than {_MAX_ACTION_OUTPUTS} values to select from; use a Box of"
            " floats, and round the action in the environment"
        )
    return {
        "type": "multi_discrete",
        "shape": list(map(int, counts.shape)),
        "nvec": counts.ravel().tolist(),
        "start": starts.ravel().tolist(),
        "dtype": np.dtype(space.dtype).name,
    }


def _describe_space(space: spaces.Space[Any], is_action: bool) -> Description:
    """Returns the learner's space for `space`."""
    if subspaces := _get_subspaces(space):
        descriptions = {str(key): _describe_space(subspace, is_action) for key, subspace in subspaces.items()}
        return {"type": "parts", "parts": descriptions}
    if isinstance(space, spaces.Discrete):
        return {"type": "discrete", "count": int(space.n)}
    if is_action:
        if multi_discrete := _describe_multi_discrete_action(space):
            return {"type": "multi_discrete", "counts": multi_discrete["nvec"]}
        if not (isinstance(space, spaces.Box) and space.low.dtype.kind == "f"):
            raise ValueError(
                f"unsupported action space {space}; expected Discrete, MultiDiscrete, MultiBinary, a Box of"
                " floats, a bounded Box of integers, or a Dict or Tuple of these"
            )
        return {
            "type": "box",
            "low": _encode_action_bound(space.low),
            "high": _encode_action_bound(space.high),
        }
    if not space.is_np_flattenable:
        raise ValueError(f"unsupported observation space {space}; expected a space of fixed size")
    if not isinstance(space, spaces.Box):
        return {"type": "array", "shape": [spaces.flatdim(space)]}
    shape = list(map(int, space.shape))
    if space.low.dtype.kind in "iu":
        return {"type": "integers", "shape": shape, "dtype": "UINT8" if space.dtype == np.uint8 else "INT32"}
    return {"type": "array", "shape": shape}


def describe_env_spaces(observation_space: spaces.Space[Any], action_space: spaces.Space[Any]) -> EnvSpaces:
    """Returns the converters for an environment's own spaces."""
    return EnvSpaces(
        {
            "observation": _describe_env_space(observation_space, is_action=False),
            "action": _describe_env_space(action_space, is_action=True),
        }
    )


def _describe_env_space(space: spaces.Space[Any], is_action: bool) -> EnvDescription:
    """The type names and fields are persisted in policy files."""
    if subspaces := _get_subspaces(space):
        descriptions = [_describe_env_space(subspace, is_action) for subspace in subspaces.values()]
        if isinstance(space, spaces.Tuple):
            return {"type": "tuple", "spaces": descriptions}
        return {"type": "dict", "keys": list(subspaces), "spaces": descriptions}
    if is_action and (multi_discrete := _describe_multi_discrete_action(space)):
        return multi_discrete
    shape = list(map(int, space.shape or ()))
    match space:
        case spaces.Discrete():
            return {"type": "discrete", "n": int(space.n), "start": int(space.start)}
        case spaces.Box():
            box = {"type": "box", "shape": shape, "dtype": space.low.dtype.name}
            bounds = {"low": space.low, "high": space.high} if is_action else {}
            return box | {name: _encode_bound(bound) for name, bound in bounds.items()}
        case spaces.MultiDiscrete():
            counts, starts = space.nvec.ravel().tolist(), space.start.ravel().tolist()
            return {"type": "multi_discrete", "shape": shape, "nvec": counts, "start": starts}
        case spaces.MultiBinary():
            return {"type": "multi_binary", "shape": shape}
    return {"type": "flattened", "space": space}
