"""A Gymnasium wrapper that computes the reward with a success classifier."""

from os import PathLike
from typing import Any

import gymnasium

from freshet.gymnasium_adapter import describe_env_spaces, get_episode_return
from freshet.spaces import flatten
from freshet.success_classifier import check_threshold, load_classifier


class SuccessReward(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Returns reward 1 and terminates the episode when the classifier detects success, and 0 otherwise.

    The classifier's output is in `info["success_probability"]`.

    Args:
        env: The environment to wrap.
        classifier: Policy file or run directory of a `bc` policy trained on `Recorder.label` examples. It
            may use a subset of the observation's keys.
        threshold: The probability above which an observation counts as success, in [0, 1).
    """

    def __init__(
        self,
        env: gymnasium.Env[Any, Any],
        classifier: str | PathLike[str],
        threshold: float = 0.9,
    ) -> None:
        super().__init__(env)
        self._policy = load_classifier(classifier)
        check_threshold(threshold)
        self._threshold = threshold
        env_spaces = describe_env_spaces(env.observation_space, env.action_space)
        self._input_space = self._policy.spaces.with_env(env_spaces).observation

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation, _, terminated, truncated, info = self.env.step(action)
        probability = float(self._policy.forward(flatten(self._input_space.to_arrays(observation)))[1])
        success = probability > self._threshold
        info = info | {"success_probability": probability}
        if get_episode_return(info) is not None:
            # An inner RecordEpisodeStatistics has summed the rewards that this wrapper replaces.
            info["episode"] = dict(info["episode"], r=float(success))
        return observation, float(success), terminated or success, truncated, info
