"""Writes a `TorchPolicy` as an ONNX model."""

import importlib.util
import io
import warnings
from pathlib import Path

import torch
from torch import Tensor, nn

from freshet.torch_policy import TorchPolicy

_OPSET_VERSION = 17
# Tracing with a batch of 1 could hide an operation that fails to broadcast.
_EXAMPLE_BATCH_SIZE = 2


class _NamedInputs(nn.Module):
    """Takes one positional tensor for each of `input_names`, and returns a flat tuple."""

    def __init__(self, policy: TorchPolicy, input_names: list[str]) -> None:
        super().__init__()
        self.policy, self._input_names = policy, input_names

    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        inputs = dict(zip(self._input_names, tensors, strict=True))
        actions, next_state = self.policy.select_actions(
            [inputs[leaf.name] for leaf in self.policy.observation_leaves],
            inputs.get("state"),
            inputs.get("action_mask"),
        )
        return tuple(actions) if next_state is None else (*actions, next_state)


def export_onnx(policy: TorchPolicy, path: Path, has_action_mask: bool) -> None:
    """Writes `policy` to `path`, which is left unchanged if the export fails."""
    if importlib.util.find_spec("onnx") is None:
        raise ModuleNotFoundError('to_onnx requires the onnx package; run: pip install "freshet[onnx]"')
    examples = {leaf.name: leaf.create_example(_EXAMPLE_BATCH_SIZE) for leaf in policy.observation_leaves}
    output_names = [leaf.name for leaf in policy.action_leaves]
    if policy.state_size:
        examples["state"] = torch.zeros(_EXAMPLE_BATCH_SIZE, policy.state_size)
        output_names.append("next_state")
    if has_action_mask:
        examples["action_mask"] = torch.ones(_EXAMPLE_BATCH_SIZE, policy.action_count, dtype=torch.bool)
    model = io.BytesIO()
    with warnings.catch_warnings():
        # The tracer warns about each constant tensor, such as the action bounds.
        warnings.simplefilter("ignore", torch.jit.TracerWarning)  # type: ignore[attr-defined]
        warnings.simplefilter("ignore", DeprecationWarning)
        warnings.filterwarnings("ignore", "no signature found|Constant folding")
        try:
            # A traced parent registers a TorchScript submodule, which the exporter cannot call otherwise.
            traced = torch.jit.trace(  # type: ignore[no-untyped-call]
                _NamedInputs(policy, list(examples)).eval(), tuple(examples.values()), check_trace=False
            )
            # The exporter that is based on torch.export rejects TorchScript modules.
            torch.onnx.export(
                traced,
                tuple(examples.values()),
                model,  # type: ignore[arg-type]
                input_names=list(examples),
                output_names=output_names,
                dynamic_axes={name: {0: "batch"} for name in (*examples, *output_names)},
                opset_version=_OPSET_VERSION,
                dynamo=False,
            )
        except RuntimeError as error:
            raise ValueError(f"cannot export the policy to ONNX: {error}") from error
    path.write_bytes(model.getvalue())
