"""A Gymnasium wrapper that sends every step to the learner."""

import copy
from typing import Any, SupportsFloat

import gymnasium

from freshet.actor import Actor
from freshet.gymnasium_adapter import GymnasiumAdapter, get_episode_return


class ActorWrapper(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Records each `step` through `actor`. Any action other than that of `act` is an intervention.

    `act` honors the environment's `info["action_mask"]` or `action_masks()`.

    Args:
        env: The environment to wrap.
        actor: The actor, which is closed with the wrapper.
    """

    def __init__(self, env: gymnasium.Env[Any, Any], actor: Actor) -> None:
        super().__init__(env)
        self.actor = actor
        self._adapter = GymnasiumAdapter(env)
        actor.env_spaces = self._adapter.env_spaces
        self._observation: Any = None
        self._action_mask: Any = None
        self._policy_action: Any = None

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, Any]:
        observation, info = self.env.reset(seed=seed, options=options)
        self.actor.reset()
        self._set_observation(observation, info)
        return observation, info

    def _set_observation(self, observation: Any, info: dict[str, Any]) -> None:
        # Copied, because the caller may modify the arrays before `act`.
        self._observation = copy.deepcopy(observation)
        self._action_mask = copy.copy(self._adapter.get_action_mask(info))
        self._policy_action = None

    def act(self) -> Any:
        """Returns the policy's action for the current observation, the same one until the next `step`."""
        if self._observation is None:
            raise gymnasium.error.ResetNeeded("call reset before act")
        if self._policy_action is None:
            self._policy_action = self.actor.act(self._observation, action_mask=self._action_mask)
        return copy.deepcopy(self._policy_action)

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        pack = self._adapter.spaces.action.pack
        # Copied, because the environment may modify the action in place.
        intervention = None if pack(action) == pack(self.act()) else copy.deepcopy(action)
        observation, reward, terminated, truncated, info = self.env.step(action)
        self._set_observation(observation, info)
        executed_action = info.get("intervene_action")
        self.actor.observe(
            float(reward),
            observation,
            terminated,
            truncated,
            intervention if executed_action is None else executed_action,
            next_action_mask=self._action_mask,
            episode_return=get_episode_return(info),
            info=info,
        )
        return observation, reward, terminated, truncated, info

    def close(self) -> None:
        with self.actor:
            self.env.close()
