"""The contents of a policy file, and its encoding."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import safetensors.numpy

from freshet.env_spaces import EnvDescription
from freshet.spaces import Floats
from freshet.torchscript import MODULE_VALUE_SHAPE


@dataclass(frozen=True)
class PolicyFile:
    """One version of a policy.

    Attributes:
        description: The version, spaces, layers and action selector.
        tensors: The layers' tensors, by name.
        env_spaces: The description of the environment's own spaces, if the policy has them.
    """

    description: Mapping[str, Any]
    tensors: Mapping[str, Floats]
    env_spaces: EnvDescription | None

    def encode(self) -> bytes:
        """Returns the safetensors encoding, without a canary candidate."""
        tensors = {
            name: np.array(tensor, np.float32, order="C")
            for name, tensor in self.tensors.items()
            if not name.startswith("freshet.candidate/")
        }
        is_partial = any(tensor.shape == MODULE_VALUE_SHAPE for tensor in self.tensors.values())
        metadata = {
            "freshet.format": "2" if is_partial else "1",
            "freshet.policy": json.dumps(self.description),
        }
        if self.env_spaces:
            metadata["freshet.env_spaces"] = json.dumps(self.env_spaces)
        return safetensors.numpy.save(tensors, metadata)
