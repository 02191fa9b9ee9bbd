"""The interface shared by local and remote policies, and the per-environment state for using one."""

import json
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from freshet.action_masks import encode_mask
from freshet.action_selectors import ActionSelector, MixtureSelector, create_selector
from freshet.canary import Assignment, Trial
from freshet.env_spaces import EnvSpaces
from freshet.ranking import Ranker, Ranking
from freshet.spaces import Floats, Spaces, Value, flatten


class PolicyMetadata:
    """Everything that an actor needs from one policy version, except the network.

    Args:
        description: The policy's version, spaces and action selector.
        state_size: The size of the LSTM state, or 0.
        env_spaces_json: The environment's own spaces, if the policy has them.
    """

    def __init__(self, description: Mapping[str, Any], state_size: int, env_spaces_json: str | None) -> None:
        self.version: int = description["version"]
        self.spaces = Spaces(
            description["spaces"], EnvSpaces(json.loads(env_spaces_json)) if env_spaces_json else None
        )
        self._selector = (
            None
            if description["rule"]["type"] == "ranking"
            else create_selector(description["rule"], self.spaces.action)
        )
        self.outputs_probabilities: bool = description["rule"]["type"] == "categorical"
        ensemble = description["rule"].get("ensemble", {"steps": 1, "decay": 0})
        self.action_chunk_steps: int = ensemble["steps"]
        self.ensemble_decay: float = ensemble["decay"]
        self.initial_state = np.zeros(state_size, np.float32) if state_size else None
        # The canary trial in which this version is the stable version or the candidate.
        self.trial: Trial | None = None

    @property
    def selector(self) -> ActionSelector:
        if self._selector is None:
            raise ValueError("the policy ranks candidates; call rank()")
        return self._selector


# The network outputs, the next LSTM states if any, and the metadata of the version that computed them.
Prediction = tuple[Floats, Floats | None, PolicyMetadata]


class Predictor(ABC):
    """A policy whose network runs locally (`Policy`) or on an inference server (`RemotePolicy`)."""

    metadata: PolicyMetadata

    @property
    def version(self) -> int:
        return self.metadata.version

    @property
    def spaces(self) -> Spaces:
        return self.metadata.spaces

    @abstractmethod
    def predict(self, inputs: Floats, states: Floats | None) -> Prediction:
        """Runs the network for one time step.

        Args:
            inputs: A flattened float32 observation, or a batch of them.
            states: The LSTM states, or None for the initial state or a policy without an LSTM.
        """

    def select_arm(self, assignment: Assignment | None) -> "Predictor":
        """Returns the candidate while `assignment` selects it in an active trial, or else this stable version."""
        return self._get_candidate(assignment.trial_id) if assignment and assignment.is_candidate else self

    def _get_candidate(self, trial_id: int) -> "Predictor":
        return self

    def get_ranker(self) -> Ranker:
        """Returns the ranker of a policy with `action.candidates`. Raises `ValueError` for any other."""
        raise ValueError("the policy cannot rank; expected action.candidates in its config")

    def rank(
        self,
        context: Value,
        candidates: Sequence[Value],
        k: int = 1,
        random: np.random.Generator | None = None,
    ) -> Ranking:
        """Returns the top `k` candidates, and logs nothing.

        Args:
            context: A value of the policy's observation space.
            candidates: The features of each candidate.
            k: The number of positions. A shorter list is ranked whole.
            random: Generator for exploration. Without one, the order is that of the mean logits.
        """
        ranker = self.get_ranker()
        return ranker.rank_rows(*ranker.encode_features(context, candidates, k), k, random)

    def forward(self, inputs: Floats) -> Floats:
        """Returns only the outputs of `predict`. An LSTM starts from its initial state."""
        return self.predict(inputs, None)[0]

    def outputs(self, observation: Value) -> Floats:
        """Returns the raw network outputs, such as Q-values for DQN. An LSTM starts from its initial state.

        Args:
            observation: A value of the policy's observation space.
        """
        return self.forward(flatten(self.spaces.observation.to_arrays(observation)))

    def act(
        self,
        observation: Value,
        greedy: bool = True,
        random: np.random.Generator | None = None,
        *,
        action_mask: ArrayLike | None = None,
    ) -> Value:
        """Returns an action in the environment's action space.

        Use an `Ensemble` instead if the policy has an LSTM or predicts action chunks.

        Args:
            observation: A value of the policy's observation space.
            greedy: If False, samples the action from the exploration distribution.
            random: Generator for exploration. Defaults to a new unseeded generator.
            action_mask: One boolean per discrete action, true if the action is allowed.

        Raises:
            ValueError: The observation or the mask is invalid.
        """
        if self.metadata.initial_state is not None:
            raise ValueError(
                "the policy has an LSTM (network.memory); use Ensemble.act, which keeps its state"
            )
        mask = encode_mask(self.spaces.action, action_mask)
        rng = None if greedy else random or np.random.default_rng()
        outputs, selector = Ensemble().predict(self, observation, rng)
        if rng is None:
            action = selector.with_mask(mask).select_greedy(outputs)
        else:
            action, _ = selector.for_rank(0.5).with_mask(mask).sample(outputs, rng)
        return self.spaces.action.to_env(action)


class Ensemble:
    """The inference state of one environment: the LSTM state and the recently predicted action chunks.

    With action chunks, each action is the weighted mean of all predictions for its time step (temporal
    ensembling). With a mixture head, the previous chunk instead keeps the episode in one mode.
    """

    def __init__(self) -> None:
        # Ordered from newest to oldest.
        self._action_chunks: deque[Floats] = deque()
        self._mixture_chunk: Floats | None = None
        self.state: Floats | None = None

    def get_state(self, metadata: PolicyMetadata) -> Floats | None:
        """Returns the current LSTM state if its shape matches the policy's, or else the initial state."""
        initial = metadata.initial_state
        is_compatible = initial is not None and self.state is not None and self.state.shape == initial.shape
        return self.state if is_compatible else initial

    def act(self, policy: Predictor, observation: Value, *, action_mask: ArrayLike | None = None) -> Value:
        """Returns the greedy action for the episode's next step.

        Args:
            policy: A local or remote policy.
            observation: A value of the policy's observation space.
            action_mask: One boolean per discrete action, true if the action is allowed.
        """
        mask = encode_mask(policy.spaces.action, action_mask)
        outputs, selector = self.predict(policy, observation)
        return policy.spaces.action.to_env(selector.with_mask(mask).select_greedy(outputs))

    def predict(
        self, policy: Predictor, observation: Value, rng: np.random.Generator | None = None
    ) -> tuple[Floats, ActionSelector]:
        """Advances one step, and returns its combined outputs with the selector that applies to them.

        With `rng`, a mixture's component is sampled.
        """
        arrays = policy.spaces.observation.to_arrays(observation)
        outputs, self.state, metadata = policy.predict(flatten(arrays), self.get_state(policy.metadata))
        return self.combine_outputs(metadata, outputs, arrays, rng), metadata.selector

    def reset(self) -> None:
        """Clears all state. Call at the end of each episode."""
        self.discard_predictions()
        self.state = None

    def discard_predictions(self) -> None:
        """Clears the action chunks. Call when the last returned action was not the one executed."""
        self._action_chunks.clear()
        self._mixture_chunk = None

    def combine_outputs(
        self,
        metadata: PolicyMetadata,
        outputs: Floats,
        observation_arrays: Sequence[NDArray[Any]],
        rng: np.random.Generator | None,
    ) -> Floats:
        """Returns the outputs for the current step: masked, averaged over chunks, or of one mixture component."""
        if isinstance(metadata.selector, MixtureSelector):
            self._mixture_chunk = metadata.selector.select_chunk(outputs, self._mixture_chunk, rng)
            first_step: Floats = self._mixture_chunk[0]
            return first_step
        if metadata.action_chunk_steps == 1:
            return metadata.selector.mask_outputs(outputs, observation_arrays)
        chunks = self._action_chunks
        chunks.appendleft(outputs.reshape(metadata.action_chunk_steps, -1))
        while len(chunks) > metadata.action_chunk_steps or chunks[-1].shape != chunks[0].shape:
            chunks.pop()
        exponents = -metadata.ensemble_decay * np.arange(len(chunks))
        weights = np.exp(exponents - exponents.max())
        mean: Floats = (weights / weights.sum()).dot([chunk[age] for age, chunk in enumerate(chunks)])
        return mean.astype(np.float32)
