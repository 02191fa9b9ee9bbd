"""Builds policies and reads recordings without the Java job."""

import json

import fastavro
import gymnasium
import numpy as np
import safetensors.numpy

import freshet
from freshet.gymnasium_adapter import GymnasiumAdapter


class StubEnv(gymnasium.Env):
    """Has spaces, and no dynamics."""

    def __init__(self, observation_space, action_space):
        self.observation_space, self.action_space = observation_space, action_space


def create_linear_policy(env, bias, rule=None, weight=None, has_env_spaces=True):
    """Returns a policy for `env` whose outputs are `weight @ flat_observation + bias`."""
    adapter = GymnasiumAdapter(env)
    input_size = sum(column.size for column in adapter.spaces.observation.columns)
    description = {
        "version": 0,
        "spaces": adapter.spaces.description,
        "layers": [{"type": "dense", "name": "dense0", "relu": False}],
        "rule": rule or {"type": "epsilon_greedy", "epsilon": 0.5},
    }
    metadata = {"freshet.format": "1", "freshet.policy": json.dumps(description)}
    if has_env_spaces:
        metadata["freshet.env_spaces"] = json.dumps(adapter.env_spaces.description, default=str)
    tensors = {
        "dense0.weight": np.float32(np.zeros((len(bias), input_size)) if weight is None else weight),
        "dense0.bias": np.float32(bias),
    }
    return freshet.Policy(safetensors.numpy.save(tensors, metadata))


def decode_columns(chunk):
    """Returns the rows of each column, by name."""
    return {
        column["name"]: np.frombuffer(column["data"], column["type"].lower())
        .reshape(-1, *column["shape"])
        .tolist()
        for column in chunk["columns"]
    }


def read_recording(path):
    with open(path, "rb") as file:
        return list(map(decode_columns, fastavro.reader(file)))
