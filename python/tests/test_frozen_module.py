"""Published weights that omit the values of a TorchScript module's frozen parameters."""

import numpy as np
import safetensors
import safetensors.numpy
import torch
from helpers import GOLDEN_DIRECTORY, GOLDEN_MODULE

from freshet import Policy


def test_takes_omitted_parameter_from_module_file():
    file = GOLDEN_DIRECTORY / "script.safetensors"
    with safetensors.safe_open(file, "numpy") as stored:
        metadata = stored.metadata()
    tensors = safetensors.numpy.load_file(file)

    def compute_outputs(kernel, file_format):
        data = safetensors.numpy.save(
            tensors | {"backbone.0.weight": kernel}, metadata | {"freshet.format": file_format}
        )
        return Policy(data, GOLDEN_MODULE).predict(np.full(8 * 10 * 3 + 2, 0.5, np.float32), None)[0]

    kernel = torch.jit.load(GOLDEN_MODULE).state_dict()["backbone.0.weight"].numpy()
    outputs = compute_outputs(np.zeros((0, 0), np.float32), "2")
    assert np.array_equal(outputs, compute_outputs(kernel, "1"))
    assert not np.array_equal(outputs, compute_outputs(kernel + 100, "1"))
