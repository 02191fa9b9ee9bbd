"""Scores and ranks candidates with a policy's sparse weights. docs/wire-format.md has the formulas."""

import math
import operator
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from freshet.spaces import Column, Floats, Space, Spaces, Value, hash_feature

MAX_POSITIONS = 100
_MAX_CANDIDATES = 10_000
_MAX_ELEMENTS = 1 << 17
_MAX_MAGNITUDE = 5
_MIN_DEVIATION = 1e-6
_BUCKET_BITS = 24

Doubles = NDArray[np.float64]


class Ranking(NamedTuple):
    """The top candidates of one decision. Each list has an element for each position.

    Attributes:
        indices: The index of the position's candidate in the list that was ranked.
        probabilities: The probability of that candidate, given those at the earlier positions.
        scores: The expected reward of that candidate at its position. NaN in a fallback.
        version: The version of the weights, or -1 in a fallback.
        is_fallback: Whether the client had no weights, and so kept the order of the list.
    """

    indices: list[int]
    probabilities: list[float]
    scores: list[float]
    version: int
    is_fallback: bool = False


def create_fallback(position_count: int) -> Ranking:
    """Returns the first `position_count` candidates in their given order."""
    return Ranking(list(range(position_count)), [1.0] * position_count, [math.nan] * position_count, -1, True)


def check_counts(candidate_count: int, width: int, k: int) -> None:
    """Raises `ValueError` unless a decision may rank `k` candidates of `width` elements each."""
    max_count = min(_MAX_CANDIDATES, _MAX_ELEMENTS // width)
    if not 1 <= candidate_count <= max_count:
        raise ValueError(f"there are {candidate_count} candidates; expected 1 to {max_count}")
    if not 1 <= operator.index(k) <= MAX_POSITIONS:
        raise ValueError(f"invalid k={k}; expected 1 to {MAX_POSITIONS}")


class _FeatureLayout:
    """Converts contexts or candidates to rows, each of which is the constant 1 and then their elements."""

    def __init__(self, space: Space, means: Floats, scales: Floats) -> None:
        self._space = space
        is_discrete = [bool(column.value_counts) for column in space.columns for _ in range(column.size)]
        self.width = len(is_discrete)
        self._bucket_mask = np.array([False, *is_discrete], np.int64)
        # A discrete element has the magnitude 1.
        self._scales = np.where([False, *is_discrete], 0, np.append(1, scales))
        self._offsets = np.where([True, *is_discrete], self._bucket_mask, -np.append(0, means) * self._scales)

    def encode_rows(self, values: Sequence[Value]) -> Floats:
        """Raises `ValueError` for an invalid value."""
        try:
            rows = np.ones((len(values), 1 + self.width), np.float32)
            start = 1
            for column in self._space.columns:
                rows[:, start : start + column.size] = _encode_column(column, values)
                start += column.size
            if math.isfinite(rows.sum()):
                return rows
        except (LookupError, TypeError, ValueError):
            pass
        # Slower, but it accepts every form of a value, and explains an invalid one.
        return np.array([self._encode_row(index, value) for index, value in enumerate(values)], np.float32)

    def _encode_row(self, index: int, value: Value) -> NDArray[Any]:
        try:
            return np.concatenate([[1], *self._space.to_arrays(value)])
        except ValueError as error:
            is_candidate = self._space.columns[0].name.startswith("candidates")
            raise ValueError(f"candidate {index}: {error}" if is_candidate else str(error)) from None

    def compute_factors(self, rows: Floats) -> tuple[NDArray[np.int64], Doubles]:
        """Returns the bucket and the magnitude of each element of `rows`."""
        magnitudes = rows.astype(np.float64) * self._scales + self._offsets
        np.minimum(magnitudes, _MAX_MAGNITUDE, out=magnitudes)
        np.maximum(magnitudes, -_MAX_MAGNITUDE, out=magnitudes)
        return (rows * self._bucket_mask).astype(np.int64), magnitudes


def _encode_column(column: Column, values: Sequence[Value]) -> NDArray[Any]:
    """Handles hashed and float leaves. Raises `TypeError` for any other."""
    for key in column.path:
        values = [value[key] for value in values]
    if column.bucket_count and None not in values:
        return np.fromiter(map(hash_feature, values), np.int64, len(values))[:, None] % column.bucket_count
    array = np.array(values)
    if column.type != "FLOAT32" or array.dtype.kind not in "fiu":
        raise TypeError(column.name)
    return array.reshape(len(values), column.size)


class Ranker:
    """One version of a policy that ranks candidates. Immutable, and therefore thread-safe."""

    def __init__(self, description: Mapping[str, Any], tensors: Mapping[str, Floats], spaces: Spaces) -> None:
        self._version: int = description["version"]
        self._rule = description["rule"]
        features = Space("candidates", spaces.action.description["parts"]["candidates"])
        self._context = _FeatureLayout(spaces.observation, tensors["context.mean"], tensors["context.scale"])
        self._candidate = _FeatureLayout(features, tensors["candidate.mean"], tensors["candidate.scale"])
        prior_variances = tensors["prior_variances"].reshape(1 + self._context.width, -1)
        terms = np.arange(prior_variances.size).reshape(prior_variances.shape)
        self._term_keys = terms << 2 * _BUCKET_BITS
        keys = tensors["weights.keys"].astype(np.int64) @ [1 << 2 * _BUCKET_BITS, 1 << _BUCKET_BITS, 1]
        order = keys.argsort()
        # A search for an absent key may end at the last key, which equals no other.
        self._keys = np.append(keys[order], np.iinfo(np.int64).max)
        self._means, self._variances = np.append(tensors["weights.moments"][order], [[0, 0]], 0).T.copy()
        self._prior_variances = prior_variances.astype(np.float64)
        self._link: list[float] = tensors["link"].tolist()
        intercept_indices = self._keys.searchsorted(np.arange(MAX_POSITIONS) << _BUCKET_BITS)
        self._intercepts = [
            (float(self._means[index]), float(self._variances[index]))
            if self._keys[index] == position << _BUCKET_BITS
            else (0.0, float(prior_variances[0, 0]))
            for position, index in enumerate(intercept_indices)
        ]

    def encode_features(self, context: Value, candidates: Sequence[Value], k: int) -> tuple[Floats, Floats]:
        """Returns the arguments of `rank_rows`, or raises `ValueError`."""
        check_counts(len(candidates), self._candidate.width, k)
        return self._context.encode_rows([context])[0], self._candidate.encode_rows(candidates)

    def rank_rows(
        self, context: Floats, candidates: Floats, k: int, rng: np.random.Generator | None
    ) -> Ranking:
        """Fills up to `k` positions. Without `rng`, orders the candidates by their mean logit."""
        means, variances = self._compute_terms(context, candidates)
        own_means, own_variances = means[:, 1:].sum(1), variances[:, 1:].sum(1)
        position_count = min(k, len(candidates))
        if rng is None:
            indices = (-own_means).argsort(kind="stable")[:position_count].tolist()
            probabilities = [1.0] * position_count
        else:
            indices, probabilities = self._sample_positions(own_means, own_variances, position_count, rng)
        low, high, offset = self._link
        scores = []
        for index, (intercept_mean, intercept_variance) in zip(indices, self._intercepts, strict=False):
            mean = offset + intercept_mean + means.item(index, 0) + own_means.item(index)
            variance = intercept_variance + variances.item(index, 0) + own_variances.item(index)
            fraction = (1 + math.tanh(mean / math.sqrt(1 + math.pi / 8 * variance) / 2)) / 2
            scores.append(low + (high - low) * fraction)
        return Ranking(indices, probabilities, scores, self._version)

    def _compute_terms(self, context: Floats, candidates: Floats) -> tuple[Doubles, Doubles]:
        """Returns the mean and variance for each candidate and each of its factors, without the intercept."""
        context_buckets, context_magnitudes = self._context.compute_factors(context)
        buckets, magnitudes = self._candidate.compute_factors(candidates)
        # The axes are the candidate, its factor, and the context's factor.
        keys = buckets[:, :, None] + (self._term_keys.T + (context_buckets << _BUCKET_BITS))
        found = self._keys.searchsorted(keys)
        is_present = self._keys.take(found) == keys
        means = self._means.take(found) * is_present
        variances = np.where(is_present, self._variances.take(found), self._prior_variances.T)
        means[:, 0, 0] = variances[:, 0, 0] = 0
        return means.dot(context_magnitudes) * magnitudes, variances.dot(
            context_magnitudes**2
        ) * magnitudes**2

    def _sample_positions(
        self, means: Doubles, variances: Doubles, position_count: int, rng: np.random.Generator
    ) -> tuple[list[int], list[float]]:
        deviations, floor = np.sqrt(variances), self._rule["floor"]
        temperature = self._rule["temperature"] * max(_MIN_DEVIATION, deviations.sum() / len(means))
        preferences = (means + self._rule["optimism"] * deviations) / temperature
        remaining = list(range(len(means)))
        indices, probabilities = [], []
        while True:
            weights = np.exp(preferences - preferences.max())
            distribution = weights * ((1 - floor) / weights.sum()) + floor / len(remaining)
            selected = min(int(distribution.cumsum().searchsorted(rng.random(), "right")), len(remaining) - 1)
            indices.append(remaining.pop(selected))
            probabilities.append(distribution.item(selected))
            if len(indices) == position_count:
                return indices, probabilities
            preferences = np.delete(preferences, selected)
