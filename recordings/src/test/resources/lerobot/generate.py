"""Writes the same three episodes as v3.0, with LeRobot's own writer and AV1, and as v2.1, with H.264."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from lerobot.configs import RGBEncoderConfig
from lerobot.datasets.lerobot_dataset import LeRobotDataset

root = Path(__file__).parent
current, legacy = root / "v3.0", root / "v2.1"
lengths = [5, 4, 6]
video_key = "observation.images.front"
axes = ["height", "width", "channels"]
features = {
    "observation.state": {"dtype": "float32", "shape": (2,), "names": None},
    video_key: {"dtype": "video", "shape": (64, 96, 3), "names": axes},
    "observation.images.wrist": {"dtype": "image", "shape": (6, 8, 3), "names": axes},
    "action": {"dtype": "float32", "shape": (2,), "names": None},
    "next.reward": {"dtype": "float32", "shape": (1,), "names": None},
    "next.done": {"dtype": "bool", "shape": (1,), "names": None},
}


def draw_image(index: int, height: int, width: int) -> np.ndarray:
    y, x = np.mgrid[:height, :width]
    return np.stack([np.full_like(x, 20 + 15 * (7 * index % 15)), 2 * x, 3 * y], axis=-1).astype(np.uint8)


def write_json_lines(file: Path, lines: list[dict]) -> None:
    file.write_text("".join(json.dumps(line) + "\n" for line in lines))


for directory in (current, legacy):
    shutil.rmtree(directory, ignore_errors=True)
dataset = LeRobotDataset.create("local/test", 30, features, root=current, rgb_encoder=RGBEncoderConfig(crf=8, preset=4))
starts = np.cumsum([0, *lengths]).tolist()
for episode, length in enumerate(lengths):
    for frame in range(length):
        index = starts[episode] + frame
        dataset.add_frame({
            "observation.state": np.float32([index, -index / 2 - 1]),
            video_key: draw_image(index, 64, 96),
            "observation.images.wrist": draw_image(index, 6, 8),
            "action": np.float32([index / 4, episode]),
            "next.reward": np.float32([frame]),
            # As in lerobot/pusht, the flag is set on the last two frames.
            "next.done": np.array([episode != 1 and frame >= length - 2]),
            "task": f"task {episode % 2}",
        })
    dataset.save_episode()
dataset.finalize()
shutil.rmtree(current / "images", ignore_errors=True)

info = json.loads((current / "meta/info.json").read_text()) | {
    "codebase_version": "v2.1",
    "chunks_size": 2,
    "data_path": "data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet",
    "video_path": "videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06d}.mp4",
}
info["features"][video_key]["info"]["video.codec"] = "h264"
table = pq.read_table(current / "data/chunk-000/file-000.parquet")
for episode, length in enumerate(lengths):
    data, video = (
        legacy / info[key].format(episode_chunk=episode // 2, episode_index=episode, video_key=video_key)
        for key in ("data_path", "video_path")
    )
    data.parent.mkdir(parents=True, exist_ok=True)
    video.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table.slice(starts[episode], length), data)
    pixels = b"".join(draw_image(starts[episode] + frame, 64, 96).tobytes() for frame in range(length))
    options = "-v error -f rawvideo -pix_fmt rgb24 -s 96x64 -r 30 -i - -c:v libx264 -crf 18 -pix_fmt yuv420p"
    subprocess.run(["ffmpeg", *options.split(), video], input=pixels, check=True)
(legacy / "meta").mkdir()
(legacy / "meta/info.json").write_text(json.dumps(info, indent=4))
write_json_lines(legacy / "meta/tasks.jsonl", [{"task_index": task, "task": f"task {task}"} for task in (0, 1)])
write_json_lines(
    legacy / "meta/episodes.jsonl",
    [{"episode_index": i, "tasks": [f"task {i % 2}"], "length": length} for i, length in enumerate(lengths)],
)
