"""Evaluates a policy from a script or notebook, by running `freshet evaluate`."""

import os
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

from freshet.command import Command, format_options, format_overrides
from freshet.env_transfer import EnvSource, export_env
from freshet.policy import Policy
from freshet.training import Run


@dataclass(frozen=True)
class Evaluation:
    """The result of `evaluate`.

    Attributes:
        episodes: The number of episodes.
        mean_return: The mean of their returns.
        std_return: The population standard deviation of their returns, or None for a game.
        returns: The return of each episode. Empty for a game.
        lengths: The step count of each episode. Empty for a game.
    """

    episodes: int
    mean_return: float
    std_return: float | None
    returns: list[float] = field(repr=False)
    lengths: list[int] = field(repr=False)


def evaluate(
    policy: Policy | Run | str | PathLike[str],
    env: EnvSource | None = None,
    *,
    episodes: int = 10,
    seed: int = 0,
    greedy: bool = True,
    max_steps: int | None = None,
    video: str | PathLike[str] | None = None,
    video_episodes: int = 1,
    overrides: Mapping[str, Any] | None = None,
    options: Sequence[str] = (),
) -> Evaluation:
    """Runs episodes with a policy. That of a run gets the run's wrappers, time limit and frame stack.

    Args:
        policy: A policy, a `Run`, a run directory or a policy file.
        env: A Gymnasium id, or a callable that creates an environment. Defaults to the run's.
        episodes: The number of episodes.
        seed: The seed of the initial states.
        greedy: If False, the policy explores as in training.
        max_steps: Step count at which an episode is truncated. Defaults to `time_limit`, or else to
            `evaluation.max_steps`.
        video: An `.mp4` file to write. The run's report shows it too.
        video_episodes: The number of episodes in the video.
        overrides: Values for the config keys `env_args`, `env_wrappers`, `time_limit` and `frame_stack`.
        options: Further options of `freshet evaluate`, such as `["--opponent", "perfect"]`.

    Raises:
        InputError: An argument is invalid, or the environment cannot be constructed.
        CommandError: The evaluation failed. The message contains the environment's traceback, if it has one.
    """
    values = {"episodes": episodes, "seed": seed, "max-steps": max_steps}
    arguments = format_options(values | {"video": video, "video-episodes": video_episodes})
    arguments += [*format_overrides(overrides or {}), *([] if greedy else ["--explore"]), *options]
    with tempfile.TemporaryDirectory(prefix="freshet-") as name:
        variables: dict[str, str] = {}
        if env is not None:
            env_name, variables = export_env(env, Path(name))
            arguments.append(f"--env={env_name}")
        elif isinstance(policy, Run) and policy.env is not None:
            _, variables = export_env(policy.env, Path(name))
        arguments += _export_policy(policy.policy if isinstance(policy, Run) else policy, Path(name))
        command = Command(["evaluate", *arguments], variables)
        result = command.await_result(lambda event: print(event["message"], file=sys.stderr))
    assert result is not None
    return Evaluation(
        result["episodes"],
        float(result["mean_return"]),
        float(result["std_return"]) if "std_return" in result else None,
        list(map(float, result.get("returns", ()))),
        result.get("lengths", []),
    )


def _export_policy(policy: Policy | str | PathLike[str], temporary_directory: Path) -> list[str]:
    """Returns the arguments that name `policy`."""
    if not isinstance(policy, Policy):
        return [os.path.abspath(policy)]
    # A resumed run may have replaced the file from which the policy was loaded.
    file = temporary_directory / "policy.safetensors"
    policy.save(file)
    return [str(file), *format_options({"origin": policy.source_file, "module": policy._module_path})]
