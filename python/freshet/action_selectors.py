"""Converts the network outputs of one step into a greedy or sampled action."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from freshet.action_factors import ActionFactors
from freshet.layers import softmax
from freshet.spaces import Floats, Space, Value

_HALF_LOG_TWO_PI = math.log(2 * math.pi) / 2
_JACOBIAN_EPSILON = 1e-6


class ActionSelector(Protocol):
    def select_greedy(self, outputs: Floats) -> Value: ...

    def sample(self, outputs: Floats, rng: np.random.Generator) -> tuple[Value, float]:
        """Returns an exploratory action, and its log-probability or log-density."""

    def mask_outputs(self, outputs: Floats, observation_arrays: Sequence[NDArray[Any]]) -> Floats:
        """Masks the outputs of the actions that the observation marks as illegal."""
        return outputs

    def for_rank(self, rank: float) -> "ActionSelector":
        """Returns the selector for an actor with exploration rank `rank`, from 0 to 1."""
        return self

    def with_mask(self, action_mask: bytes | None) -> "ActionSelector":
        """Returns a selector among the discrete actions that an encoded mask allows. Call after `for_rank`."""
        return self if action_mask is None else _MaskedSelector(self, action_mask)


class _MaskedSelector(ActionSelector):
    """Applies a selector to the outputs of the allowed actions, so log-probabilities are renormalized."""

    def __init__(self, selector: ActionSelector, action_mask: bytes) -> None:
        self._selector = selector
        self._allowed = np.frombuffer(action_mask, bool).nonzero()[0]

    def select_greedy(self, outputs: Floats) -> int:
        return int(self._allowed[self._selector.select_greedy(outputs[self._allowed])])

    def sample(self, outputs: Floats, rng: np.random.Generator) -> tuple[int, float]:
        index, log_prob = self._selector.sample(outputs[self._allowed], rng)
        return int(self._allowed[index]), log_prob


def create_selector(description: Mapping[str, Any], action_space: Space) -> ActionSelector:
    """Creates the selector that a policy file's `rule` field describes."""
    match description["type"]:
        case "epsilon_greedy":
            return EpsilonGreedySelector(description["epsilon"])
        case "epsilon_ladder":
            return PerActorEpsilonSelector(description["highest"], description["spread"])
        case "categorical":
            return CategoricalSelector()
        case "search":
            return MaskedLogitsSelector()
        case "scaled":
            return ScaledSelector(ActionFactors(action_space))
        case "squashed_gaussian":
            return FactoredSelector(action_space, "squashed_gaussian", description["uniform"])
        case "factored":
            return FactoredSelector(action_space, description["continuous"], description["uniform"])
        case "mixture":
            return MixtureSelector(action_space, description["components"], description["steps"])
    raise ValueError(f"unsupported action selector {description['type']!r}; upgrade the freshet package")


class CategoricalSelector(ActionSelector):
    """Treats the outputs as action probabilities."""

    def select_greedy(self, outputs: Floats) -> int:
        return int(outputs.argmax())

    def sample(self, outputs: Floats, rng: np.random.Generator) -> tuple[int, float]:
        cumulative = outputs.cumsum(dtype=np.float64)
        if cumulative[-1] == 0:
            # The probability of every allowed action has underflowed.
            return self.sample(np.ones_like(outputs), rng)
        action = int(cumulative.searchsorted(rng.random() * cumulative[-1], "right"))
        return action, math.log(outputs[action] / cumulative[-1])


@dataclass(frozen=True)
class EpsilonGreedySelector(CategoricalSelector):
    """Treats the outputs as Q-values, and samples uniformly with probability `epsilon`."""

    epsilon: float

    def sample(self, outputs: Floats, rng: np.random.Generator) -> tuple[int, float]:
        greedy_action = self.select_greedy(outputs)
        action = int(rng.random() * len(outputs)) if rng.random() < self.epsilon else greedy_action
        return action, math.log(self.epsilon / len(outputs) + (action == greedy_action) * (1 - self.epsilon))


@dataclass(frozen=True)
class PerActorEpsilonSelector(EpsilonGreedySelector):
    """Gives each actor the exploration rate `epsilon ** (1 + spread * rank)`, as in Ape-X."""

    spread: float

    def for_rank(self, rank: float) -> ActionSelector:
        return EpsilonGreedySelector(self.epsilon ** (1 + self.spread * rank))


class MaskedLogitsSelector(ActionSelector):
    """Plays a board game without tree search. The outputs are one logit per move, then the value."""

    def mask_outputs(self, outputs: Floats, observation_arrays: Sequence[NDArray[Any]]) -> Floats:
        return np.where(np.append(observation_arrays[-1], 1) > 0, outputs, np.float32(-1e30))

    def select_greedy(self, outputs: Floats) -> Value:
        return {"move": int(outputs[:-1].argmax()), "probabilities": softmax(outputs[:-1])}

    def sample(self, outputs: Floats, rng: np.random.Generator) -> tuple[Value, float]:
        action = self.select_greedy(outputs)
        action["move"], log_prob = CategoricalSelector().sample(action["probabilities"], rng)
        return action, log_prob


@dataclass(frozen=True)
class ScaledSelector(ActionSelector):
    """Rescales outputs from [-1, 1] to the action bounds. Deterministic."""

    factors: ActionFactors

    def select_greedy(self, outputs: Floats) -> Value:
        return self.factors.build_action(outputs, ())

    def sample(self, outputs: Floats, rng: np.random.Generator) -> tuple[Value, float]:
        return self.select_greedy(outputs), 0.0


class FactoredSelector(ActionSelector):
    """Selects each factor of the action independently.

    The outputs are the mean of each box element, then its log standard deviation unless `continuous` is
    `deterministic`, and then the logits of each categorical variable.

    Args:
        space: The action space.
        continuous: `squashed_gaussian`, `clipped_gaussian` or `deterministic`.
        uniform: If True, sampling ignores the outputs. It is uniform where tanh or a softmax applies, and
            otherwise transforms a standard normal sample.

    Attributes:
        logit_slices: The outputs of each categorical variable.
    """

    def __init__(self, space: Space, continuous: str, uniform: bool) -> None:
        if continuous not in ("squashed_gaussian", "clipped_gaussian", "deterministic"):
            raise ValueError(f"unsupported distribution {continuous!r}; upgrade the freshet package")
        self.factors = factors = ActionFactors(space, squash=continuous != "clipped_gaussian")
        self.uniform = uniform
        self._size = len(factors.low)
        self._is_gaussian = continuous != "deterministic" and self._size > 0
        boundaries = accumulate(factors.counts, initial=self._size * (1 + self._is_gaussian))
        self.logit_slices = [slice(start, end) for start, end in pairwise(boundaries)]
        self._log_volume = float(np.log(abs(factors.scale[factors.is_free])).sum())

    def select_greedy(self, outputs: Floats) -> Value:
        indices = [int(outputs[logits].argmax()) for logits in self.logit_slices]
        return self.factors.build_action(self.factors.apply_transform(outputs[: self._size]), indices)

    def sample(self, outputs: Floats, rng: np.random.Generator) -> tuple[Value, float]:
        if self.uniform:
            outputs = np.zeros_like(outputs)
        if self._is_gaussian:
            normalized, log_prob = self._sample_continuous(outputs, rng)
        else:
            normalized, log_prob = self.factors.apply_transform(outputs[: self._size]), 0.0
        indices = []
        for logits in self.logit_slices:
            index, index_log_prob = CategoricalSelector().sample(softmax(outputs[logits]), rng)
            indices.append(index)
            log_prob += index_log_prob
        return self.factors.build_action(normalized, indices), log_prob

    def _sample_continuous(self, outputs: Floats, rng: np.random.Generator) -> tuple[NDArray[Any], float]:
        factors, size = self.factors, self._size
        if self.uniform and factors.is_all_tanh:
            return rng.uniform(-1, 1, size), -size * math.log(2) - self._log_volume
        log_std = np.maximum(np.minimum(outputs[size : 2 * size], 2), -20)
        noise = rng.standard_normal(size)
        normalized = factors.apply_transform(outputs[:size] + np.exp(log_std) * noise)
        log_jacobian = np.log(factors.compute_derivative(normalized) + _JACOBIAN_EPSILON)
        terms = noise * noise / 2 + log_std + log_jacobian + _HALF_LOG_TWO_PI
        if self.uniform:
            normalized = np.where(factors.is_tanh, rng.uniform(-1, 1, size), normalized)
            terms = np.where(factors.is_tanh, math.log(2), terms)
        return normalized, -float(terms.dot(factors.is_free)) - self._log_volume


class MixtureSelector(FactoredSelector):
    """Selects one component of a mixture of action chunks. The inherited methods take one step of its chunk.

    The outputs are each component's chunk, followed by one logit for each component.

    Args:
        space: The action space.
        component_count: The number of components.
        step_count: The number of actions in a chunk.
    """

    # A component's likelihood is `exp(-distance / DISTANCE_SCALE)`.
    DISTANCE_SCALE = 0.05
    # A component whose logit is further below the highest is never selected.
    MAX_LOGIT_GAP = 3

    def __init__(self, space: Space, component_count: int, step_count: int) -> None:
        super().__init__(space, "deterministic", uniform=False)
        self.component_count, self.step_count = component_count, step_count

    def select_chunk(
        self, outputs: Floats, previous_chunk: Floats | None, rng: np.random.Generator | None
    ) -> Floats:
        """Returns the chunk of the most probable component given `previous_chunk`, with one row per step.

        With `rng`, the component is sampled instead.
        """
        logits = outputs[-self.component_count :]
        chunks = outputs[: -self.component_count].reshape(self.component_count, self.step_count, -1)
        scores = np.where(logits < logits.max() - self.MAX_LOGIT_GAP, -np.inf, logits)
        if self.step_count > 1 and previous_chunk is not None and previous_chunk.shape == chunks.shape[1:]:
            transform, size = self.factors.apply_transform, self._size
            differences = transform(chunks[:, :-1, :size]) - transform(previous_chunk[1:, :size])
            scores -= abs(differences * self.factors.is_free).mean((1, 2)) / self.DISTANCE_SCALE
        index = CategoricalSelector().sample(softmax(scores), rng)[0] if rng else scores.argmax()
        chunk: Floats = chunks[index]
        return chunk
