"""Writes this directory's files with pyarrow and pandas. Each holds the same five steps."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

root = Path(__file__).parent
obs = np.array([[step, step / 2] for step in range(5)])
episode = [7, 7, 7, 8, 8]
action = [0, 1, 2, 1, 0]
reward = [0.5, 1.5, 2.5, 3.5, 4.5]
terminated = [False, False, True, False, False]
truncated = [False, False, False, False, True]
scalars = dict(episode=episode, action=action, reward=reward, terminated=terminated, truncated=truncated)

lists = pd.DataFrame({"obs": list(obs), "next_obs": list(obs + [1, 0.5]), "note": "ignored", **scalars})
for codec in ("snappy", "zstd", "gzip", "lz4", "none"):
    lists.to_parquet(root / f"lists-{codec}.parquet", compression=codec)

spread = {f"{name}_{i}": obs[:, i] + shift / (i + 1) for name, shift in (("Obs", 0), ("next_obs", 1)) for i in (1, 0)}
frame = pd.DataFrame({**spread, **scalars}).astype({"reward": "float16", "action": "float64", "truncated": "int8"})
frame["episode"] = frame["episode"].astype(str).astype("category")
frame.to_parquet(root / "spread.parquet", data_page_version="2.0", row_group_size=2)

pixels = pa.list_(pa.list_(pa.uint8(), 3), 2)
struct = pa.struct({"camera": pixels, "arm": pa.struct({"joints": pa.list_(pa.float32(), 2)})})
values = [{"camera": [[200 + n, 1, 2], [3, 4, 5]], "arm": {"joints": list(row)}} for n, row in enumerate(obs)]
pq.write_table(pa.table({"obs": pa.array(values, struct), **scalars}), root / "struct.parquet")

named = dict(x=obs[:, 0], y=obs[:, 1], command=action, score=reward, success=terminated, stop=truncated)
pd.DataFrame(named).to_parquet(root / "named.parquet")

(root / "parts").mkdir(exist_ok=True)
table = pa.Table.from_pandas(lists).replace_schema_metadata()
for number, (start, count) in {1: (0, 0), 2: (0, 2), 10: (2, 3)}.items():
    pq.write_table(table.slice(start, count), root / f"parts/part-{number}.parquet")

lists.assign(reward=[0.5, 1.5, 2.5, None, 4.5]).to_parquet(root / "null-reward.parquet")
lists.assign(obs=[*obs[:4], np.zeros(3)]).to_parquet(root / "ragged.parquet")

done = [*terminated[:4], True]
lists.drop(columns="terminated").assign(dones=done, intervention=True).to_parquet(root / "dones.parquet")
