"""A policy as a PyTorch module: an environment's observations in, greedy actions out."""

import math
from collections.abc import Sequence
from os import PathLike

import torch
from torch import Tensor, nn

from freshet.action_selectors import MixtureSelector
from freshet.policy_file import PolicyFile
from freshet.predictor import PolicyMetadata
from freshet.torch_layers import Lstm, TemporalEnsemble, build_sequential
from freshet.torch_selectors import GreedyMixture, select_greedy
from freshet.torch_spaces import Batch, assemble_batch, create_converters, get_leaf


class TorchPolicy(nn.Module):
    """The result of `Policy.to_torch`. It owns a copy of the weights, with `requires_grad=False`.

    Attributes:
        state_size: The width of the state, or 0 if the policy has neither an LSTM nor action chunks.
        action_count: The width of an action mask, or 0 if the action space is not discrete.
    """

    def __init__(
        self, file: PolicyFile, metadata: PolicyMetadata, module_path: str | PathLike[str] | None
    ) -> None:
        super().__init__()
        self._selector = metadata.selector
        self._spaces, self._env_spaces = metadata.spaces, file.env_spaces or {}
        action_space = self._spaces.action
        self.observation_leaves = create_converters(
            self._spaces.observation, self._env_spaces.get("observation")
        )
        self.action_leaves = create_converters(action_space, self._env_spaces.get("action"))
        self.action_count: int = action_space.description.get("count", 0)

        stack = file.description["layers"]
        lstm_index = next((i for i, layer in enumerate(stack) if layer["type"] == "lstm"), len(stack))
        self.backbone = build_sequential(stack[:lstm_index], file.tensors, module_path)
        self.lstm = Lstm(stack[lstm_index], file.tensors) if lstm_index < len(stack) else None
        self.head = build_sequential(stack[lstm_index + 1 :], file.tensors)
        self._lstm_state_size = 2 * self.lstm.size if self.lstm else 0
        self.ensemble: TemporalEnsemble | GreedyMixture | None = None
        if isinstance(self._selector, MixtureSelector):
            self.ensemble = GreedyMixture(self._selector)
        elif (step_count := metadata.action_chunk_steps) > 1:
            chunk_size = len(
                file.tensors[[layer for layer in stack if layer["type"] == "dense"][-1]["name"] + ".bias"]
            )
            self.ensemble = TemporalEnsemble(step_count, metadata.ensemble_decay, chunk_size // step_count)
        self.state_size = self._lstm_state_size + (self.ensemble.state_size if self.ensemble else 0)

    def forward(
        self, observation: Batch, state: Tensor | None = None, action_mask: Tensor | None = None
    ) -> Batch:
        """Returns a batch of greedy actions or, if `state_size` is not 0, those actions and the next state.

        Args:
            observation: A batch of the environment's observations. Its values are not validated.
            state: A `[batch, state_size]` tensor, whose row is zero at the start of an episode. Defaults to zeros.
            action_mask: A `[batch, action_count]` tensor that is true for the allowed actions.
        """
        leaves = [torch.as_tensor(get_leaf(observation, leaf.keys)) for leaf in self.observation_leaves]
        actions, next_state = self.select_actions(leaves, state, action_mask)
        action = assemble_batch(self._spaces.action, self._env_spaces.get("action"), actions)
        return action if next_state is None else (action, next_state)

    def select_actions(
        self, observation_leaves: Sequence[Tensor], state: Tensor | None, action_mask: Tensor | None
    ) -> tuple[list[Tensor], Tensor | None]:
        """Like `forward`, with one tensor per leaf of each space. The next state is None if there is no state."""
        if state is not None and not self.state_size:
            raise ValueError("state is set, but the policy has no LSTM or action chunks; expected state=None")
        if action_mask is not None and not self.action_count:
            raise ValueError(
                "action_mask is set, but the action space is not discrete; expected no action_mask"
            )
        inputs = [
            leaf.from_env(batch)
            for leaf, batch in zip(self.observation_leaves, observation_leaves, strict=True)
        ]
        outputs = self.backbone(torch.cat(inputs, 1))
        if state is None:
            state = outputs.new_zeros(outputs.shape[0], self.state_size)
        next_states = []
        if self.lstm:
            next_states.append(self.lstm(outputs, state[:, : self._lstm_state_size]))
            outputs = self.head(next_states[0][:, : self.lstm.size])
        if self.ensemble:
            outputs, ensemble_state = self.ensemble(outputs, state[:, self._lstm_state_size :])
            next_states.append(ensemble_state)
        if action_mask is not None:
            outputs = outputs.masked_fill(~torch.as_tensor(action_mask).bool(), -math.inf)
        actions = zip(
            self.action_leaves,
            select_greedy(self._selector, self._spaces.action, outputs, inputs[-1]),
            strict=True,
        )
        return [leaf.to_env(action) for leaf, action in actions], torch.cat(
            next_states, 1
        ) if self.state_size else None
