"""Records episodes as an H.264 video, for `freshet evaluate --video`."""

import importlib.util
import os
import sys
from collections.abc import Generator
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

from freshet.env_factory import create_env

_DEFAULT_FRAMES_PER_SECOND = 30


def create_recorded_env(
    path: str, episode_count: int, max_steps: int, **env_settings: Any
) -> "VideoRecorder":
    """Returns `create_env(**env_settings)` in a `VideoRecorder`."""
    if importlib.util.find_spec("imageio_ffmpeg") is None:
        raise ValueError(
            "a video needs the package imageio-ffmpeg; install it with: pip install imageio-ffmpeg"
        )
    # Rendering to arrays needs no display and no sound device.
    os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
    os.environ.setdefault("SDL_AUDIODRIVER", "dummy")
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    if sys.platform == "linux" and not os.environ.get("DISPLAY"):
        os.environ.setdefault("MUJOCO_GL", "egl")
    env = create_env(**env_settings)
    if not isinstance(env, gymnasium.Env):
        env.close()
        raise ValueError(f"a video needs a single gymnasium.Env, but env created {env}")  # noqa: TRY004
    return VideoRecorder(env, Path(path), episode_count, max_steps)


class VideoRecorder(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Streams rendered frames to ffmpeg. The file is replaced only when the last episode has ended.

    Args:
        env: An environment that supports the render mode `rgb_array`, which it need not have been given.
        path: The `.mp4` file.
        episode_count: The number of episodes to record.
        max_steps: Step count at which the caller truncates an episode.
    """

    def __init__(self, env: gymnasium.Env[Any, Any], path: Path, episode_count: int, max_steps: int) -> None:
        super().__init__(env)
        env.unwrapped.render_mode = "rgb_array"
        self._path, self._temporary_path = path, path.with_name(f"{path.name}.{os.getpid()}.part")
        self._remaining_episodes, self._max_steps, self._step_count = episode_count, max_steps, 0
        self._encoder: Generator[None, Any, None] | None = None

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        result = self.env.reset(seed=seed, options=options)
        self._step_count = 0
        if self._remaining_episodes:
            self._write_frame()
        return result

    def step(self, action: Any) -> Any:
        _, _, terminated, truncated, _ = result = self.env.step(action)
        self._step_count += 1
        if self._remaining_episodes:
            self._write_frame()
            if terminated or truncated or self._step_count == self._max_steps:
                self._remaining_episodes -= 1
            if not self._remaining_episodes:
                self._close_encoder()
                self._temporary_path.replace(self._path)
        return result

    def _write_frame(self) -> None:
        try:
            frame = np.asarray(self.env.render())
        except NotImplementedError:
            frame = np.asarray(None)
        if frame.dtype != np.uint8 or frame.shape[2:] != (3,):
            raise ValueError(
                f"render() returned {frame.dtype} of shape {frame.shape}; a video needs uint8 of shape"
                ' (height, width, 3); implement render(), or construct the env with render_mode="rgb_array"'
            )
        # H.264 with chroma subsampling needs an even width and height.
        frame = np.pad(frame, ((0, frame.shape[0] % 2), (0, frame.shape[1] % 2), (0, 0)), "edge")
        if self._encoder is None:
            import imageio_ffmpeg  # type: ignore[import-untyped]

            self._encoder = imageio_ffmpeg.write_frames(
                str(self._temporary_path),
                (frame.shape[1], frame.shape[0]),
                fps=self.metadata.get("render_fps") or _DEFAULT_FRAMES_PER_SECOND,
                codec="libx264",
                macro_block_size=1,
                output_params=["-f", "mp4", "-movflags", "+faststart"],
            )
            self._encoder.send(None)
        self._encoder.send(np.ascontiguousarray(frame))

    def _close_encoder(self) -> None:
        if self._encoder is not None:
            self._encoder.close()

    def close(self) -> None:
        try:
            self._close_encoder()
            self._temporary_path.unlink(missing_ok=True)
        finally:
            self.env.close()
