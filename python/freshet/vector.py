"""The actor for a Gymnasium vector environment."""

import logging
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import concatenate, create_empty_array, iterate
from numpy.typing import ArrayLike, NDArray

from freshet.actor import Actor, resolve_client
from freshet.canary import Assignment
from freshet.client import Client
from freshet.flow_control import ActorGroup
from freshet.gymnasium_adapter import (
    GymnasiumAdapter,
    get_autoreset_mode,
    get_episode_return,
    get_final_info,
    unbatch_info,
)
from freshet.predictor import Predictor
from freshet.spaces import flatten


class VectorActor:
    """Selects the actions of all sub-environments with one batched forward pass for each acting version.

    Call `act` and `observe` alternately. Actions honor `info["action_mask"]` and `action_masks()`.

    Args:
        envs: The vector environment. Every auto-reset mode is supported.
        kafka: Bootstrap servers, or a `Client` to share with other actors.
        policy: Policy name. Required unless `kafka` is a `Client`.
        name: Actor name shown by `freshet status`.
        hz: Control frequency for real-time operation. See `Actor`.
        throttle: With `hz`, whether `act` sleeps for the remainder of each period. See `Actor`.
        seed: Seed for exploration, from which each sub-environment's seed is derived.
        **options: Keyword arguments for `Client`. Not allowed if `kafka` is a `Client`.
    """

    def __init__(
        self,
        envs: VectorEnv[Any, Any, Any],
        kafka: str | Client,
        policy: str | None = None,
        *,
        name: str | None = None,
        hz: float | None = None,
        throttle: bool = True,
        seed: int | None = None,
        **options: Any,
    ) -> None:
        self._envs = envs
        self._adapter = GymnasiumAdapter(envs)
        self._autoreset_mode = get_autoreset_mode(envs)
        self.client = resolve_client(kafka, policy, options)
        self._owns_client = self.client is not kafka
        group, seeds = ActorGroup(), np.random.SeedSequence(seed).spawn(envs.num_envs)
        ranks = np.linspace(0, 1, envs.num_envs).tolist() if envs.num_envs > 1 else [None]
        self._actors = [
            Actor(self.client, name=name, hz=hz, throttle=throttle, seed=actor_seed, rank=rank, group=group)
            for actor_seed, rank in zip(seeds, ranks, strict=True)
        ]
        for actor in self._actors:
            actor.env_spaces = self._adapter.env_spaces
        # The mask of each sub-environment's current observation, or None if it is unknown.
        self._masks: list[Any] = [None] * envs.num_envs
        self._has_warned = False
        # True for the sub-environments whose next step is an auto-reset, which is not a transition.
        self._resetting = np.zeros(envs.num_envs, bool)

    def act(
        self,
        observations: Any,
        infos: Mapping[str, Any] | None = None,
        *,
        action_mask: ArrayLike | None = None,
    ) -> Any:
        """Returns the batch of actions for `envs.step`. Blocks and raises like `Actor.act`.

        Args:
            observations: The batch returned by `envs.reset` or `envs.step`.
            infos: The info dict returned with `observations`. Needed only after `envs.reset`, and only if it
                has an `action_mask`.
            action_mask: One row of booleans per sub-environment, which replaces the environments' masks.
        """
        self._update_masks(infos or {}, action_mask)
        for actor, resetting in zip(self._actors, self._resetting, strict=True):
            if not resetting:
                actor.await_ready()
        policy = self.client.await_policy()
        observation_space = policy.spaces.with_env(self._adapter.env_spaces).observation
        arrays = list(map(observation_space.to_arrays, iterate(self._envs.observation_space, observations)))
        indices_by_arm: dict[Assignment | None, list[int]] = {}
        for index, actor in enumerate(self._actors):
            assignment = actor.assign_episode(policy.metadata)
            arm = assignment if assignment and assignment.is_candidate else None
            indices_by_arm.setdefault(arm, []).append(index)
        actions: dict[int, Any] = {}
        for arm, indices in indices_by_arm.items():
            actions |= self._select_actions(policy.select_arm(arm), indices, arrays)
        space = self._envs.single_action_space
        ordered_actions = [actions[index] for index in range(len(actions))]
        return concatenate(space, ordered_actions, create_empty_array(space, len(actions)))

    def _select_actions(
        self, predictor: Predictor, indices: list[int], arrays: list[list[NDArray[Any]]]
    ) -> dict[int, Any]:
        """Returns the action of each sub-environment in `indices`, from one forward pass of `predictor`."""
        states = [
            state
            for index in indices
            if (state := self._actors[index].get_recurrent_state(predictor.metadata)) is not None
        ]
        outputs, next_states, metadata = predictor.predict(
            np.stack([flatten(arrays[index]) for index in indices]), np.stack(states) if states else None
        )
        return {
            index: self._actors[index].select_action(
                arrays[index],
                outputs[row],
                None if next_states is None else next_states[row],
                metadata,
                None if self._resetting[index] else self._masks[index],
            )
            for row, index in enumerate(indices)
        }

    def _update_masks(self, infos: Mapping[str, Any], action_mask: ArrayLike | None = None) -> None:
        """Sets the masks from `action_mask` or `infos`, and any that are still unknown from `action_masks()`."""
        if action_mask is not None:
            rows = np.array(action_mask)
            if rows.ndim != 2 or len(rows) != len(self._masks):
                raise ValueError(
                    f"action_mask has shape {rows.shape}; expected {len(self._masks)} rows, one per sub-environment"
                )
            self._masks = list(rows)
            return
        for index in range(len(self._masks)):
            if (mask := self._adapter.get_info_mask(unbatch_info(infos, index))) is not None:
                self._masks[index] = np.array(mask)
        self._masks = self._adapter.complete_masks(self._masks)

    def observe(
        self,
        rewards: NDArray[Any],
        next_observations: Any,
        terminations: NDArray[np.bool_],
        truncations: NDArray[np.bool_],
        infos: Mapping[str, Any],
    ) -> None:
        """Records the result of `envs.step`.

        Args:
            rewards: Reward of each sub-environment.
            next_observations: The batch of observations after the step.
            terminations: Whether each sub-environment reached a terminal state.
            truncations: Whether each sub-environment's episode ended for another reason.
            infos: The step's info dict, for its final observations, masks, raw returns, interventions and
                end-of-episode values such as `is_success`.
        """
        ended = np.logical_or(terminations, truncations)
        was_resetting, acting_masks = self._resetting, self._masks
        self._resetting = ended & (self._autoreset_mode == AutoresetMode.NEXT_STEP)
        self._masks = [None] * len(self._actors)
        self._update_masks(infos)
        for index, observation in enumerate(iterate(self._envs.observation_space, next_observations)):
            if was_resetting[index]:
                continue
            info, next_mask = unbatch_info(infos, index), self._masks[index]
            if acting_masks[index] is None and next_mask is not None:
                self._warn_unmasked_action()
            if ended[index]:
                info = get_final_info(infos, index, self._autoreset_mode)
            if ended[index] and self._autoreset_mode == AutoresetMode.SAME_STEP:
                observation, next_mask = infos["final_obs"][index], self._adapter.get_info_mask(info)
            elif ended[index]:
                self._masks[index] = None
            self._actors[index].observe(
                rewards[index],
                observation,
                bool(terminations[index]),
                bool(truncations[index]),
                info.get("intervene_action"),
                next_action_mask=next_mask,
                episode_return=get_episode_return(info),
                info=info if ended[index] else None,
            )

    def _warn_unmasked_action(self) -> None:
        if not self._has_warned:
            self._has_warned = True
            logging.getLogger("freshet").warning(
                "an action was selected without its mask; after envs.reset, call act(observations, infos)"
            )

    def reset(self) -> None:
        """Starts new episodes. Call after any `envs.reset` of all sub-environments other than the first."""
        self._resetting[:] = False
        self._masks = [None] * len(self._actors)
        for actor in self._actors:
            actor.reset()

    def close(self) -> None:
        """Flushes the buffered steps, and closes the client unless it is shared. See `Client.close`."""
        for actor in self._actors:
            actor.close()
        if self._owns_client:
            self.client.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
