"""The greedy action of each of `action_selectors`, for a batch of PyTorch tensors."""

import torch
from torch import Tensor, nn

from freshet.action_factors import ActionFactors
from freshet.action_selectors import (
    ActionSelector,
    CategoricalSelector,
    FactoredSelector,
    MaskedLogitsSelector,
    MixtureSelector,
    ScaledSelector,
)
from freshet.spaces import Space


def select_greedy(
    selector: ActionSelector, space: Space, outputs: Tensor, last_inputs: Tensor
) -> list[Tensor]:
    """Returns the learner's actions, with one tensor per column of `space`.

    `last_inputs` is the last leaf of the observations, which in a game marks the legal moves.
    """
    match selector:
        case CategoricalSelector():
            return [outputs.argmax(1)]
        case MaskedLogitsSelector():
            logits = outputs[:, :-1].masked_fill(last_inputs <= 0, -1e30)
            return [logits.argmax(1), logits.softmax(1)]
        case ScaledSelector():
            return _build_actions(selector.factors, space, outputs, [])
        case FactoredSelector():
            factors = selector.factors
            indices = [outputs[:, logits].argmax(1) for logits in selector.logit_slices]
            return _build_actions(
                factors, space, _apply_transform(factors, outputs[:, : len(factors.low)]), indices
            )
    raise ValueError(f"cannot export the policy: {type(selector).__name__} has no PyTorch equivalent")


class GreedyMixture(nn.Module):
    """Selects a mixture's component as `freshet.Ensemble` does, and returns the outputs of its first step.

    With chunks, its state is 1 after an episode's first step, followed by the normalized box elements of the
    remaining steps of the previous chunk.
    """

    def __init__(self, selector: MixtureSelector) -> None:
        super().__init__()
        self._selector = selector
        overlap_size = (selector.step_count - 1) * len(selector.factors.low)
        self.state_size = 1 + overlap_size if overlap_size else 0

    def forward(self, outputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        selector, factors = self._selector, self._selector.factors
        count, element_count = selector.component_count, len(factors.low)
        step_size = element_count + sum(factors.counts)
        logits = outputs[:, -count:]
        chunks = outputs[:, :-count].reshape(-1, count, selector.step_count, step_size)
        scores = logits.masked_fill(logits < logits.amax(1, True) - selector.MAX_LOGIT_GAP, -torch.inf)
        if not self.state_size:
            return _gather_components(chunks[:, :, 0], scores.argmax(1)), state
        values = _apply_transform(factors, chunks[..., :element_count]) * outputs.new_tensor(factors.is_free)
        distances = (values[:, :, :-1].flatten(2) - state[:, None, 1:]).abs().mean(2)
        indices = (scores - state[:, :1] * distances / selector.DISTANCE_SCALE).argmax(1)
        remaining = _gather_components(values[:, :, 1:].flatten(2), indices)
        next_state = torch.cat([torch.ones_like(remaining[:, :1]), remaining], 1)
        return _gather_components(chunks[:, :, 0], indices), next_state


def _gather_components(values: Tensor, indices: Tensor) -> Tensor:
    """Returns `values[row, indices[row]]` for each row."""
    return values.gather(1, indices[:, None, None].expand(-1, 1, values.shape[2]))[:, 0]


def _apply_transform(factors: ActionFactors, means: Tensor) -> Tensor:
    if factors.is_all_tanh:
        return means.tanh()
    is_tanh, is_softplus = (
        means.new_tensor(flags, dtype=torch.bool) for flags in (factors.is_tanh, factors.is_softplus)
    )
    return torch.where(is_tanh, means.tanh(), torch.where(is_softplus, nn.functional.softplus(means), means))


def _build_actions(
    factors: ActionFactors, space: Space, normalized: Tensor, indices: list[Tensor]
) -> list[Tensor]:
    offset, scale, low, high = map(
        normalized.new_tensor, (factors.offset, factors.scale, factors.low, factors.high)
    )
    elements = torch.maximum(torch.minimum(offset + normalized * scale, high), low)
    leaves = []
    for column in space.columns:
        if column.bounds:
            leaves.append(elements[:, : column.size])
            elements = elements[:, column.size :]
        else:
            leaves.append(torch.stack(indices[: column.size], 1) if column.shape else indices[0])
            indices = indices[column.size :]
    return leaves
