"""Runs one actor's environments for the `freshet` command, which starts `python -m freshet.simulator ENV ARGS OPTIONS`.

ARGS and OPTIONS are JSON objects: the `arguments` and the keyword arguments of `create_env`.

The protocol uses stdin and stdout, with all values little-endian. The process constructs each
environment once, and exits when stdin is closed, even if the environment hangs.

A request is a letter followed by 32-bit fields:

- b"n" and a count constructs that many sub-environments, unless the environment is a vector environment.
- b"a" advances them. It has the reset count, the step count, the index and seed of each reset, the index of
  each step, and then each step's action as float32 values.

Reply: an error flag (1 byte), the body length (32 bits) and the body.

- An error's body is its message and, if the environment's code raised it, a newline and the traceback.
- The first reply's body is two lines of JSON: the learner's spaces, and the environment's own spaces.
- The reply to b"n" is the number of sub-environments (32 bits), and a flag that is set if they step together.
- The reply to b"a" is a sequence of results. Each has the sub-environment's index (32 bits); a flag that is
  set for a reset; the reward (float64); the terminated, truncated and intervention flags (1 byte each); the
  observation's columns; after an intervention, the executed action's columns; a flag and the episode's raw
  return (float64); and the size (32 bits) and bytes of the observation's action mask. A result that ends
  an episode also has the size (32 bits) and bytes of a JSON object with the numbers in its info.
"""

import contextlib
import json
import os
import select
import signal
import struct
import sys
import threading
import time
import traceback
from collections.abc import Callable, Mapping
from typing import IO, TYPE_CHECKING, Any

from freshet.references import redact_references, resolve_references

if TYPE_CHECKING:
    from freshet.spaces import Spaces
    from freshet.sub_envs import Result

# Both are measured from the moment that stdin is closed.
_INTERRUPT_TIMEOUT_SECONDS = 2
_EXIT_TIMEOUT_SECONDS = 10

_PIP_PACKAGES = {
    "ale_py": "ale-py opencv-python-headless",
    "gymnasium": "gymnasium",
    "numpy": "gymnasium",
    "safetensors": "safetensors",
}


def serve_requests(factory: Callable[[], Any], requests: IO[bytes], replies: IO[bytes]) -> None:
    import numpy as np
    from gymnasium.vector import VectorEnv

    from freshet.sub_envs import IndependentEnvs, SynchronousEnvs

    def read_integers(count: int) -> tuple[int, ...]:
        return struct.unpack(f"<{count}i", requests.read(4 * count))

    env = factory()
    envs = SynchronousEnvs(env) if isinstance(env, VectorEnv) else IndependentEnvs(env, factory)
    spaces = envs.adapter.spaces
    descriptions = spaces.description, envs.adapter.env_spaces.description
    write_reply(replies, "\n".join(json.dumps(item, default=str) for item in descriptions).encode())
    encode_result = _create_result_encoder(spaces)
    columns = spaces.action.columns
    while request := requests.read(1):
        if request == b"n":
            write_reply(
                replies, struct.pack("<i?", envs.resize(*read_integers(1)), isinstance(env, VectorEnv))
            )
            continue
        reset_count, step_count = read_integers(2)
        resets, actions = read_integers(2 * reset_count), {}
        for index in read_integers(step_count):
            leaves = [np.frombuffer(requests.read(4 * column.size), "<f4") for column in columns]
            actions[index] = spaces.action.to_env(spaces.action.from_leaves(leaves))
        results = envs.advance(actions, dict(zip(resets[::2], resets[1::2], strict=True)))
        # Each result is encoded before the next is produced, because an environment may reuse its arrays.
        write_reply(replies, b"".join(map(encode_result, results)))


def _create_result_encoder(spaces: "Spaces") -> Callable[["Result"], bytes]:
    import numpy as np

    from freshet.action_masks import encode_next_mask
    from freshet.episode_info import select_info_values
    from freshet.gymnasium_adapter import get_episode_return

    def encode_info(info: Mapping[str, Any]) -> bytes:
        text = json.dumps(select_info_values(info)).encode()
        return struct.pack("<i", len(text)) + text

    def encode_result(result: "Result") -> bytes:
        index, is_reset, observation, next_mask, reward, terminated, truncated, info = result
        executed_action = info.get("intervene_action")
        episode_return = get_episode_return(info) if terminated or truncated else None
        mask = encode_next_mask(spaces.action, next_mask, terminated, truncated) or b""
        reward = reward if isinstance(reward, float | int) else np.ravel(reward).item()
        # The recipient validates the elements, so that one NaN invalidates a step and does not end the run.
        return b"".join(
            [
                struct.pack(
                    "<i?d???", index, is_reset, reward, terminated, truncated, executed_action is not None
                ),
                *spaces.observation.pack(observation, check_values=False),
                *([] if executed_action is None else spaces.action.pack(executed_action, check_values=False)),
                struct.pack("<?di", episode_return is not None, episode_return or 0, len(mask)),
                mask,
                encode_info(info) if terminated or truncated else b"",
            ]
        )

    return encode_result


def write_reply(replies: IO[bytes], body: bytes, failed: bool = False) -> None:
    replies.write(struct.pack("<?i", failed, len(body)) + body)
    replies.flush()


def format_error(error: Exception) -> str:
    """Formats `error` as a message, followed by the traceback if it passes through the environment's code."""
    pip = f"{sys.executable} -m pip install"
    if isinstance(error, ModuleNotFoundError) and error.name in _PIP_PACKAGES:
        package = _PIP_PACKAGES[error.name]
        return f"Python package {error.name} is not installed; install it with: {pip} {package}"
    frames = traceback.extract_tb(error.__traceback__)
    if any(map(_is_environment_frame, frames)):
        summary = " ".join(f"{type(error).__name__}: {error}".split()).replace("pip install", pip)
        return f"{summary}\n{''.join(traceback.format_exception(error)).rstrip()}"
    return " ".join(str(error).split()).replace("pip install", pip)


def _is_environment_frame(frame: traceback.FrameSummary) -> bool:
    """Excludes Freshet, the import system, and the parts of Gymnasium that look up an id."""
    if os.path.dirname(frame.filename) == os.path.dirname(__file__) or "importlib" in frame.filename:
        return False
    return f"{os.sep}gymnasium{os.sep}" not in frame.filename or frame.name in ("reset", "step")


def exit_after_hangup(requests: IO[bytes], is_closing: threading.Event) -> None:
    """Waits until the parent closes `requests` or dies, and then ends a process that does not end itself."""
    poller = select.poll()
    poller.register(requests, select.POLLHUP)
    poller.poll()
    deadline = time.monotonic() + _EXIT_TIMEOUT_SECONDS
    try:
        if not is_closing.wait(_INTERRUPT_TIMEOUT_SECONDS):
            main_thread_id = threading.main_thread().ident or 0
            stack = "".join(traceback.format_stack(sys._current_frames()[main_thread_id]))
            signal.pthread_kill(main_thread_id, signal.SIGTERM)
            print(f"Interrupted the environment, which was blocked at:\n{stack}", end="", file=sys.stderr)
    finally:
        time.sleep(max(0, deadline - time.monotonic()))
        os._exit(1)


def main() -> None:
    # Ctrl-C signals the whole process group. The parent process shuts this one down cleanly.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # The default action would skip `env.close`.
    signal.signal(signal.SIGTERM, lambda signal_number, _: sys.exit(128 + signal_number))
    # Move the protocol to private descriptors, because the environment may use stdin and stdout.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    is_closing = threading.Event()
    threading.Thread(target=exit_after_hangup, args=(requests, is_closing), daemon=True).start()
    open_envs = contextlib.ExitStack()
    try:
        from freshet.env_factory import create_env

        arguments = resolve_references("env_args", json.loads(sys.argv[2]), os.environ)
        options = resolve_references("env_wrappers", json.loads(sys.argv[3]), os.environ)
        serve_requests(
            lambda: open_envs.enter_context(
                contextlib.closing(create_env(sys.argv[1], arguments, **options))
            ),
            requests,
            replies,
        )
    except Exception as error:  # noqa: BLE001
        # Gymnasium's errors quote the keyword arguments.
        message = redact_references(format_error(error), " ".join(sys.argv[2:]), os.environ)
        with contextlib.suppress(BrokenPipeError):
            write_reply(replies, message.encode(errors="replace"), failed=True)
    finally:
        is_closing.set()
        with contextlib.suppress(BrokenPipeError):
            replies.close()
        open_envs.close()


if __name__ == "__main__":
    main()
