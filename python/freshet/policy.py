"""Loads policy files and runs them locally with numpy."""

import json
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import safetensors.numpy

from freshet import layers
from freshet.canary import parse_trial
from freshet.errors import ModuleError
from freshet.policy_file import PolicyFile
from freshet.predictor import PolicyMetadata, Prediction, Predictor
from freshet.ranking import Ranker
from freshet.spaces import Floats

if TYPE_CHECKING:
    from freshet.remote import RemotePolicy
    from freshet.torch_policy import TorchPolicy


class Policy(Predictor):
    """One version of a policy, run in this process. Immutable, and therefore thread-safe.

    Args:
        data: Contents of a policy file.
        module: Path of the policy's TorchScript file, if it has one.
    """

    # The prefix of this version's metadata keys and tensor names in the file.
    _name_prefix = ""
    # The absolute path that `load` read, which identifies the policy's run.
    source_file: Path | None = None

    def __init__(self, data: bytes, module: str | PathLike[str] | None = None) -> None:
        try:
            tensors = safetensors.numpy.load(data)
        except safetensors.SafetensorError as error:
            raise ValueError(f"the data is truncated or not in safetensors format ({error})") from error
        header = _read_header(data)
        if "freshet.format" not in header:
            raise ValueError(
                "the safetensors metadata has no freshet.format key; expected a file written by Freshet"
            )
        # Format 2 omits the values of a TorchScript module's frozen parameters.
        if header["freshet.format"] not in ("1", "2"):
            raise ValueError(
                f"unsupported freshet.format={header['freshet.format']!r};"
                " expected '1' or '2'; upgrade the freshet package"
            )
        if prefix := self._name_prefix:
            header, tensors = _select_by_prefix(header, prefix), _select_by_prefix(tensors, prefix)
        try:
            description = json.loads(header["freshet.policy"])
            stack = description["layers"]
            lstm_index = next((i for i, layer in enumerate(stack) if layer["type"] == "lstm"), len(stack))
            self._backbone = layers.build_sequential(stack[:lstm_index], tensors, module)
            self._lstm = layers.Lstm(stack[lstm_index], tensors) if lstm_index < len(stack) else None
            state_size = 2 * stack[lstm_index]["size"] if self._lstm else 0
            self.metadata = PolicyMetadata(description, state_size, header.get("freshet.env_spaces"))
            self._head = layers.build_sequential(stack[lstm_index + 1 :], tensors)
            ranks = description["rule"]["type"] == "ranking"
            self._ranker = Ranker(description, tensors, self.spaces) if ranks else None
        except (KeyError, TypeError) as error:
            raise ValueError(f"the freshet.policy metadata is corrupt ({error!r})") from error
        self._file = PolicyFile(description, tensors, json.loads(header.get("freshet.env_spaces") or "null"))
        self._module_path = module

    @staticmethod
    def load(path: str | PathLike[str], module: str | PathLike[str] | None = None) -> "Policy":
        """Loads a policy from disk.

        Args:
            path: A policy file, or a run directory that contains `policy.safetensors`.
            module: Path of the policy's TorchScript file, if it has one. Defaults to `module.pt` in the
                policy file's directory.

        Raises:
            ValueError: The file is not a valid policy, or its TorchScript module cannot be loaded.
        """
        file = Path(path, "policy.safetensors") if Path(path).is_dir() else Path(path)
        try:
            policy = Policy(file.read_bytes(), module or file.with_name("module.pt"))
        except ModuleError:
            raise
        except ValueError as error:
            raise ValueError(f"{file} is not a policy file: {error}") from error
        policy.source_file = file.absolute()
        return policy

    @staticmethod
    def connect(address: str) -> "RemotePolicy":
        """Connects to the policy of a `freshet serve` process. Requires the grpcio package.

        Args:
            address: `HOST:PORT`, optionally prefixed with `tls://` or `plain://`. Without a prefix, TLS is
                used unless the host is a loopback address.

        Raises:
            ServerError: The server rejected the client, or was unavailable for 10 s.
        """
        from freshet.remote import InferenceClient, RemotePolicy

        return RemotePolicy.connect(InferenceClient(address))

    @staticmethod
    def from_sb3(model: Any, vec_normalize: Any = None, *, env: Any = None) -> "Policy":
        """Converts a Stable-Baselines3 DQN, PPO, A2C, SAC, TD3 or DDPG model.

        Args:
            model: A model with `MlpPolicy`, `CnnPolicy` or `MultiInputPolicy`.
            vec_normalize: The `VecNormalize` that the model was trained with, whose statistics become part of
                the policy. Defaults to that of the model's environment.
            env: The environment, which determines whether images are channels-last. Defaults to the model's.

        Raises:
            ValueError: A policy file cannot represent the model exactly.
        """
        from freshet.sb3_import import convert_model

        return Policy(convert_model(model, vec_normalize, env).encode())

    def save(self, path: str | PathLike[str]) -> None:
        """Writes this version as a policy file, without its TorchScript module."""
        Path(path).write_bytes(self._file.encode())

    def to_torch(self) -> "TorchPolicy":
        """Returns a `torch.nn.Module` that maps a batch of observations to greedy actions. Requires torch.

        Raises:
            ValueError: The policy cannot be exported.
        """
        from freshet.torch_policy import TorchPolicy

        return TorchPolicy(self._file, self.metadata, self._module_path).eval()

    def to_onnx(self, path: str | PathLike[str], *, action_mask: bool = False) -> None:
        """Writes the module of `to_torch` as an ONNX model with a dynamic batch size. Requires torch and onnx.

        Args:
            path: The file to write.
            action_mask: Whether the model has an `action_mask` input.

        Raises:
            ValueError: The policy cannot be exported.
        """
        from freshet.onnx_export import export_onnx

        export_onnx(self.to_torch(), Path(path), action_mask)

    def get_ranker(self) -> Ranker:
        return self._ranker or super().get_ranker()

    def predict(self, inputs: Floats, states: Floats | None) -> Prediction:
        features = self._backbone(inputs)
        if self._lstm is None:
            return features, None, self.metadata
        next_states = self._lstm(features, self._lstm.initial_state if states is None else states)
        return self._head(next_states[..., : next_states.shape[-1] // 2]), next_states, self.metadata


class _CandidatePolicy(Policy):
    _name_prefix = "freshet.candidate/"


class PublishedPolicy(Policy):
    """The stable version of a weights record. During a canary trial, it also holds the candidate."""

    def __init__(self, data: bytes, module: str | PathLike[str] | None = None) -> None:
        super().__init__(data, module)
        try:
            trial = parse_trial(json.loads(_read_header(data).get("freshet.canary", "null")))
        except (KeyError, TypeError) as error:
            raise ValueError(f"the freshet.canary metadata is corrupt ({error!r})") from error
        self._candidates: dict[int, Policy] = {}
        if trial:
            candidate = self._candidates[trial.trial_id] = _CandidatePolicy(data, module)
            if candidate.spaces.description != self.spaces.description:
                raise ValueError(
                    f"candidate version {candidate.version} has different spaces;"
                    f" expected those of stable version {self.version}"
                )
            self.metadata.trial = candidate.metadata.trial = trial

    def _get_candidate(self, trial_id: int) -> Predictor:
        return self._candidates.get(trial_id, self)


def _read_header(data: bytes) -> dict[str, str]:
    # The safetensors library exposes metadata only for files on disk.
    return json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")]).get("__metadata__") or {}


def _select_by_prefix(values: Mapping[str, Any], prefix: str) -> dict[str, Any]:
    return {name.removeprefix(prefix): value for name, value in values.items() if name.startswith(prefix)}
