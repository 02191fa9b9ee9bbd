"""Writes recordings without a broker or a policy."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from fastavro.write import Writer
from numpy.typing import ArrayLike

from freshet.action_masks import encode_mask, encode_next_mask
from freshet.aliasing import AliasingDetector
from freshet.chunks import ChunkBuilder, PendingStep
from freshet.env_spaces import EnvSpaces
from freshet.spaces import Description, Spaces, Value
from freshet.validation import check_representable
from freshet.wire import CHUNK, Record

# The learner's limit. It applies when neither an environment nor a mask gives the number of actions.
_MAX_ACTION_COUNT = 1 << 20
_LABEL_SPACE = {"type": "discrete", "n": 2, "start": 0}


class Recorder:
    """Writes an Avro recording for `demonstrations`, `freshet replay` or `freshet import`.

    Each episode is flushed to the file when it ends.

    Args:
        path: The file to create. Its name must end in `.avro`, and it must not exist.
        env: A Gymnasium environment whose spaces convert the values, as in training. If None, the shapes
            and types are inferred from the first step, and an array action is taken to be continuous.
    """

    def __init__(self, path: str | PathLike[str], env: Any = None) -> None:
        if Path(path).suffix != ".avro":
            raise ValueError(f"invalid path={str(path)!r}; expected a file name that ends in .avro")
        self._adapter = None
        if env is not None:
            from freshet.gymnasium_adapter import GymnasiumAdapter

            self._adapter = GymnasiumAdapter(env)
        self._file = open(path, "xb")  # noqa: SIM115
        self._writer = Writer(self._file, CHUNK.schema)
        self._spaces: Spaces | None = None
        self._builder: ChunkBuilder | None = None
        self._aliasing_detector: AliasingDetector | None = None

    def add(
        self,
        observation: Value,
        action: Value,
        reward: float,
        next_observation: Value,
        terminated: bool,
        truncated: bool,
        *,
        action_mask: ArrayLike | None = None,
        next_action_mask: ArrayLike | None = None,
    ) -> None:
        """Appends one step.

        Args:
            observation: Observation before the step.
            action: The executed action.
            reward: Reward for the step.
            next_observation: Observation after the step.
            terminated: Whether the episode reached a terminal state.
            truncated: Whether the episode ended for another reason, such as a time limit.
            action_mask: One boolean per discrete action, true if it was allowed at `observation`.
            next_action_mask: The same for `next_observation`. Defaults to the next step's `action_mask`.

        Raises:
            ValueError: A value is not finite or does not match the recording's spaces, or `observation`
                is aliased with `next_observation`.
        """
        spaces = self._spaces or self._get_initial_spaces(observation, action, action_mask)
        leaves, next_leaves = spaces.observation.pack(observation), spaces.observation.pack(next_observation)
        step = PendingStep(
            leaves,
            spaces.action.pack(action),
            log_prob=None,
            version=None,
            action_mask=encode_mask(spaces.action, action_mask),
        )
        if step.action_mask and not step.action_mask[int.from_bytes(step.action[0], "little")]:
            raise ValueError(
                f"action_mask does not allow the action {action}; expected a copy of the mask before env.step"
            )
        next_mask = encode_next_mask(spaces.action, next_action_mask, terminated, truncated)
        check_representable("reward", np.array(reward, np.float32))
        detector = self._aliasing_detector or AliasingDetector(spaces.observation)
        detector.check_step(observation, next_observation, leaves, next_leaves, terminated, truncated)
        self._spaces, self._aliasing_detector = spaces, detector
        if not self._builder:
            self._builder = ChunkBuilder("recording", "recording", "1", spaces, self._write_chunk)
        self._builder.add(step, float(reward), next_leaves, bool(terminated), bool(truncated), next_mask)
        if terminated or truncated:
            self._writer.flush()

    def _get_initial_spaces(self, observation: Value, action: Value, action_mask: ArrayLike | None) -> Spaces:
        if self._adapter:
            return self._adapter.spaces
        action_count = _MAX_ACTION_COUNT if action_mask is None else np.size(action_mask)
        return Spaces(
            {"observation": _infer_space(observation), "action": _infer_space(action, action_count)}
        )

    def label(self, observation: Value, success: bool) -> None:
        """Appends a training example for a success classifier: a one-step episode whose action is the label.

        Args:
            observation: The observation, or a dict with a subset of its keys.
            success: Whether the observation shows success.
        """
        if not self._spaces:
            adapter = self._adapter
            observation_space = (
                _select_keys(adapter.spaces.observation.description, observation)
                if adapter
                else _infer_space(observation)
            )
            self._spaces = Spaces(
                {"observation": observation_space, "action": {"type": "discrete", "count": 2}},
                EnvSpaces({**adapter.env_spaces.description, "action": _LABEL_SPACE}) if adapter else None,
            )
        self.add(observation, int(bool(success)), 0, observation, True, False)

    def _write_chunk(self, chunk: Record) -> None:
        self._writer.write(chunk | {"label": str(chunk["episode"])})

    def close(self) -> None:
        """Writes any incomplete episode, and closes the file."""
        if not self._file.closed:
            with self._file:
                if self._builder:
                    self._builder.flush()
                self._writer.flush()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _select_keys(space: Description, value: Value) -> Description:
    """Returns `space` without the sub-spaces that the dict `value` lacks."""
    if not isinstance(value, Mapping) or space["type"] != "parts":
        return space
    parts = {str(key): item for key, item in value.items() if str(key) in space["parts"]}
    return (
        {
            "type": "parts",
            "parts": {key: _select_keys(space["parts"][key], item) for key, item in parts.items()},
        }
        if parts
        else space
    )


def _infer_space(value: Value, action_count: int | None = None) -> Description:
    """Infers an observation space or, if `action_count` is set, an action space.

    A scalar integer and a numpy integer observation stay integral, and the rest is float32.
    """
    if isinstance(value, tuple) and any(np.ndim(item) for item in value):
        value = {str(index): item for index, item in enumerate(value)}
    if isinstance(value, Mapping):
        return {
            "type": "parts",
            "parts": {name: _infer_space(item, action_count) for name, item in value.items()},
        }
    array = np.asarray(value)
    if array.ndim == 0 and array.dtype.kind in "iub":
        if action_count is None:
            return {"type": "integers", "shape": [], "dtype": "INT32"}
        return {"type": "discrete", "count": action_count}
    if action_count is not None:
        limits = np.full(array.size, np.inf)
        return {"type": "box", "low": -limits, "high": limits}
    if isinstance(value, np.ndarray) and array.dtype.kind in "iu":
        return {
            "type": "integers",
            "shape": array.shape,
            "dtype": "UINT8" if array.dtype == np.uint8 else "INT32",
        }
    return {"type": "array", "shape": array.shape}
