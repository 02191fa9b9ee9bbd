"""Steps and resets the sub-environments of one simulator process."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv
from gymnasium.vector.utils import concatenate, create_empty_array, iterate

from freshet.gymnasium_adapter import GymnasiumAdapter, get_autoreset_mode, get_final_info, unbatch_info


class Result(NamedTuple):
    """A transition of one sub-environment or, if `is_reset`, the first observation of its episode."""

    env_index: int
    is_reset: bool
    observation: Any
    mask: Any
    reward: Any = 0
    terminated: bool = False
    truncated: bool = False
    info: Mapping[str, Any] = {}


class IndependentEnvs:
    """Instances of one environment, any subset of which can step.

    Args:
        env: The first instance.
        factory: Creates the other instances.
    """

    def __init__(self, env: Any, factory: Callable[[], Any]) -> None:
        self.adapter = GymnasiumAdapter(env)
        self._factory = factory
        self._envs, self._adapters = [env], [self.adapter]
        self._seeds_once = False
        self._seeded_indices: set[int] = set()

    def resize(self, env_count: int) -> int:
        """Creates instances until there are `env_count`, and returns their number. Only actors call it."""
        # Seeding an Atari emulator reloads its ROM, which takes as long as 150 steps.
        self._seeds_once = hasattr(getattr(self._envs[0], "unwrapped", None), "ale")
        while len(self._envs) < env_count:
            self._envs.append(self._factory())
            self._adapters.append(GymnasiumAdapter(self._envs[-1]))
        return len(self._envs)

    def advance(self, actions: Mapping[int, Any], seeds: Mapping[int, int]) -> Iterator[Result]:
        """Resets the sub-environments in `seeds`, and steps those in `actions`. Both are keyed by index."""
        for index, seed in seeds.items():
            is_seeded = self._seeds_once and index in self._seeded_indices
            self._seeded_indices.add(index)
            observation, info = self._envs[index].reset(seed=None if is_seeded else seed)
            yield Result(index, True, observation, self._adapters[index].get_action_mask(info))
        for index, action in actions.items():
            observation, reward, terminated, truncated, info = self._envs[index].step(action)
            mask = self._adapters[index].get_action_mask(info)
            yield Result(index, False, observation, mask, reward, terminated, truncated, info)


class _ResetOptions(dict[str, Any]):
    """Retains `reset_mask`, which Gymnasium 1.2 pops before `RecordEpisodeStatistics` can read it."""

    def pop(self, key: str, *default: Any) -> Any:
        return self[key] if key == "reset_mask" else super().pop(key, *default)


class SynchronousEnvs:
    """The sub-environments of a Gymnasium vector environment, which can only step together."""

    def __init__(self, envs: VectorEnv[Any, Any, Any]) -> None:
        self.adapter = GymnasiumAdapter(envs)
        self._envs = envs
        self._mode = get_autoreset_mode(envs)
        self._supports_reset_mask = self._mode == AutoresetMode.DISABLED or isinstance(
            envs.unwrapped, SyncVectorEnv | AsyncVectorEnv
        )
        # True for the sub-environments whose next step is an auto-reset, which is not a transition.
        self._resetting = np.zeros(envs.num_envs, bool)
        self._masks: list[Any] = [None] * envs.num_envs

    def resize(self, env_count: int) -> int:
        """Returns the number of sub-environments, which `env_count` cannot change."""
        return self._envs.num_envs

    def advance(self, actions: Mapping[int, Any], seeds: Mapping[int, int]) -> Iterator[Result]:
        """Resets all sub-environments if `actions` is empty, and otherwise steps all.

        The step of a sub-environment that has no action is discarded. A reset is reported when it happens,
        which can be before `seeds` requests it or, if the episode cannot be interrupted, afterwards.
        """
        if not actions:
            yield from self._reset(np.ones_like(self._resetting), seed=next(iter(seeds.values())))
            return
        batch, rewards, terminations, truncations, infos = self._envs.step(self._batch_actions(actions))
        ended = np.logical_or(terminations, truncations)
        was_resetting = self._resetting
        self._resetting = ended & (self._mode == AutoresetMode.NEXT_STEP)
        reset_mask = ended & (self._mode == AutoresetMode.DISABLED)
        for index, (observation, info) in enumerate(self._unbatch(batch, infos)):
            has_restarted = ended[index] and self._mode == AutoresetMode.SAME_STEP
            if index in actions:
                next_observation, mask = observation, self._masks[index]
                if ended[index]:
                    info = get_final_info(infos, index, self._mode)
                if has_restarted:
                    next_observation, mask = infos["final_obs"][index], self.adapter.get_info_mask(info)
                flags = bool(terminations[index]), bool(truncations[index])
                yield Result(index, False, next_observation, mask, rewards[index], *flags, info)
            if has_restarted or was_resetting[index]:
                yield Result(index, True, observation, self._masks[index])
            elif index in seeds and self._supports_reset_mask:
                reset_mask[index] = True
        if reset_mask.any():
            yield from self._reset(reset_mask, options=_ResetOptions(reset_mask=reset_mask))

    def _reset(self, reset_mask: Any, **arguments: Any) -> Iterator[Result]:
        previous_masks = self._masks
        self._resetting &= ~reset_mask
        for index, (observation, _) in enumerate(self._unbatch(*self._envs.reset(**arguments))):
            if reset_mask[index]:
                yield Result(index, True, observation, self._masks[index])
            else:
                self._masks[index] = previous_masks[index]

    def _unbatch(self, batch: Any, infos: Mapping[str, Any]) -> list[tuple[Any, Mapping[str, Any]]]:
        """Returns each sub-environment's observation and info, and updates the masks."""
        env_infos = [unbatch_info(infos, index) for index in range(self._envs.num_envs)]
        self._masks = self.adapter.complete_masks(list(map(self.adapter.get_info_mask, env_infos)))
        return list(zip(iterate(self._envs.observation_space, batch), env_infos, strict=True))

    def _batch_actions(self, actions: Mapping[int, Any]) -> Any:
        """Gives each sub-environment without an action its first allowed action, or another's action."""
        space, ordered_actions = self._envs.single_action_space, []
        for index, mask in enumerate(self._masks):
            if index in actions or mask is None:
                ordered_actions.append(actions.get(index, next(iter(actions.values()))))
            else:
                ordered_actions.append(self.adapter.spaces.action.to_env(np.argmax(mask)))
        return concatenate(space, ordered_actions, create_empty_array(space, len(ordered_actions)))
