"""The actor for a single environment."""

import dataclasses
import math
import os
import random
import threading
import time
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from freshet import lifecycle
from freshet.action_masks import encode_mask, encode_next_mask
from freshet.canary import Assignment, confirm_assignment
from freshet.chunks import ChunkBuilder, PendingStep
from freshet.client import Client
from freshet.deadline import DeadlineMonitor, StepThrottle
from freshet.env_spaces import EnvSpaces
from freshet.exploration import ExplorationRandom
from freshet.flow_control import ActorGroup
from freshet.metrics import ClientMetrics
from freshet.predictor import Ensemble, PolicyMetadata, Predictor
from freshet.spaces import Floats, Value, flatten
from freshet.startup import DEFAULT_TIMEOUT_SECONDS, StartupDeadline, select_fallback


class _PendingAction(NamedTuple):
    """An action that `act` has returned and `observe` has not yet recorded."""

    step: PendingStep
    metadata: PolicyMetadata
    next_state: Floats | None


class Actor:
    """Selects actions with the latest published weights, and sends the transitions to the learner.

    Call `act` and `observe` alternately. During a canary trial, each episode uses one of the two versions. In
    a forked child, the actor has its own session and random sequence.

    Args:
        kafka: Bootstrap servers, or a `Client` to share with other actors.
        policy: Policy name. Required unless `kafka` is a `Client`.
        name: Actor name shown by `freshet status`. Defaults to `actor-<pid>`.
        hz: Control frequency of a real-time actor, which never waits for the network once it has weights,
            and spools steps to disk during a Kafka outage. If None, the actor is flow-controlled: `act`
            blocks until the learner grants credit.
        throttle: With `hz`, whether `act` sleeps for the remainder of the period that the previous `act`
            started. Set it to False if another clock, such as a camera's, drives the loop.
        seed: Seed for exploration.
        rank: Exploration rank, from 0 (most exploration) to 1 (least), for algorithms whose actors explore
            at different rates. Defaults to a random value.
        group: Shared by flow-controlled actors that run on one thread. `VectorActor` sets it.
        startup_timeout: Seconds that a real-time actor waits for its first weights. Defaults to 30 with a
            `fallback_action`, and otherwise to no limit.
        fallback_action: What `act` returns after `startup_timeout`, until there are weights. Such a step sets
            `is_fallback`, and is not recorded.
        **options: Keyword arguments for `Client`. Not allowed if `kafka` is a `Client`.
    """

    def __init__(
        self,
        kafka: str | Client,
        policy: str | None = None,
        *,
        name: str | None = None,
        hz: float | None = None,
        throttle: bool = True,
        seed: int | np.random.SeedSequence | None = None,
        rank: float | None = None,
        group: ActorGroup | None = None,
        startup_timeout: float | None = None,
        fallback_action: Value = None,
        **options: Any,
    ) -> None:
        if rank is not None and not 0 <= rank <= 1:
            raise ValueError(f"invalid rank={rank}; expected a value from 0 to 1")
        if hz is None and (startup_timeout is not None or fallback_action is not None):
            raise ValueError("startup_timeout and fallback_action apply only to a real-time actor; set hz")
        if startup_timeout is None:
            startup_timeout = math.inf if fallback_action is None else DEFAULT_TIMEOUT_SECONDS
        self._startup = StartupDeadline(startup_timeout, fallback_action is not None)
        self._fallback_action = fallback_action
        self.is_fallback = False
        self._configured_name, self._configured_rank, self._hz = name, rank, hz
        self.reset_after_fork()
        self._throttle = StepThrottle(hz) if hz and throttle else None
        self._random = ExplorationRandom(seed)
        self.client = resolve_client(kafka, policy, options)
        self._owns_client = self.client is not kafka
        self._group = group or ActorGroup()
        self._session_index = next(self._group.session_indices)
        self._group.member_count += 1
        self.client.credit_gate.groups.add(self._group)
        self._ensemble = Ensemble()
        # Set by the Gymnasium integrations, whose environment's spaces replace those in the policy file.
        self.env_spaces: EnvSpaces | None = None
        self._pending: _PendingAction | None = None
        # Whether `observe` has been called in the current episode.
        self._has_episode_started = False
        self._closed = False
        self.client.actors.add(self)
        lifecycle.register_fork_aware(self)
        if hz is None:
            self.client.credit_gate.has_flow_controlled_actor.set()
        else:
            self.client.enable_outage_support()

    def reset_after_fork(self) -> None:
        """Initializes the per-process state. The parent sends the steps that were buffered at the fork."""
        self._name = self._configured_name or f"actor-{os.getpid()}"
        self._rank = random.random() if self._configured_rank is None else self._configured_rank
        self._deadline_monitor = None if self._hz is None else DeadlineMonitor(self._name, self._hz)
        self._builder: ChunkBuilder | None = None
        # The current episode's arm, or None if it is outside any trial. Final once the episode has started.
        self._assignment: Assignment | None = None
        # The cluster whose cached weights the builder's first step used, if any.
        self._cached_cluster_id: str | None = None
        # Reentrant, because a signal handler may call `close`.
        self._lock = threading.RLock()

    @property
    def _session(self) -> str:
        return f"{self._group.id}/{self._session_index}"

    def is_ready(self) -> bool:
        """Returns whether the actor has weights. A flow-controlled actor does not use cached ones."""
        return self.client.is_ready() and not (self._hz is None and self.client.credit_gate.cached_cluster_id)

    def get_metrics(self) -> ClientMetrics:
        """Returns the metrics of the client, which may be shared, with this actor's fallback count."""
        return dataclasses.replace(self.client.get_metrics(), fallback_count=self._startup.fallback_count)

    @property
    def missed(self) -> int:
        """The number of steps that missed the deadline implied by `hz`."""
        return self._deadline_monitor.missed_count if self._deadline_monitor else 0

    def act(self, observation: Value, *, action_mask: ArrayLike | None = None) -> Value:
        """Selects an action, with exploration.

        Args:
            observation: A value of the policy's observation space.
            action_mask: One boolean per discrete action, true if the action is allowed.

        Returns:
            A value of the environment's action space: an int, an array, or a dict or tuple of these.

        Raises:
            ValueError: The observation or the mask is invalid.
            RunEnded: The actor is flow-controlled and the learner has stopped.
            DeliveryError: Kafka rejected the client, or the send buffer is full.
            NotReadyError: There are no weights after `startup_timeout`, and no `fallback_action`.
        """
        self.is_fallback = self._hz is not None and self._startup.await_policy(self.client) is None
        if self.is_fallback:
            self._pending = None
            if self._throttle:
                self._throttle.wait_for_next_step()
            return self._select_fallback(action_mask)
        policy = self.await_ready()
        arrays = policy.spaces.with_env(self.env_spaces).observation.to_arrays(observation)
        predictor = policy.select_arm(self.assign_episode(policy.metadata))
        prediction = predictor.predict(flatten(arrays), self.get_recurrent_state(policy.metadata))
        return self.select_action(arrays, *prediction, action_mask)

    def _select_fallback(self, action_mask: ArrayLike | None) -> Value:
        if action_mask is None:
            return self._fallback_action
        to_env = self.env_spaces.action.to_env if self.env_spaces else int
        return select_fallback(self._fallback_action, list(map(to_env, np.flatnonzero(action_mask))))

    def assign_episode(self, metadata: PolicyMetadata) -> Assignment | None:
        """Returns the episode's arm, after assigning it in the trial of `metadata` if it has not started."""
        if not self._has_episode_started:
            episode_index = self._builder.episode_index if self._builder else 0
            trial = metadata.trial
            self._assignment = trial.assign_key(f"{self._session}/{episode_index}") if trial else None
        return self._assignment

    def get_recurrent_state(self, metadata: PolicyMetadata) -> Floats | None:
        """Returns the LSTM state for the next step, or None if the policy has no LSTM."""
        return self._ensemble.get_state(metadata)

    def await_ready(self) -> Predictor:
        """Blocks until the actor has weights and, if flow-controlled, credit. Returns the latest policy."""
        credit_gate = self.client.credit_gate
        self.client.sender.check_capacity()
        if self._throttle:
            # The schedule must not start before the first weights arrive.
            credit_gate.await_policy(allow_cached=True)
            self._throttle.wait_for_next_step()
        policy = credit_gate.await_policy(allow_cached=self._hz is not None)
        if self._cached_cluster_id:
            self._leave_replaced_cluster(policy.metadata)
        if self._deadline_monitor:
            self._deadline_monitor.record_step(time.monotonic())
            return policy
        credit_gate.await_credit(self._group)
        return credit_gate.await_policy()

    def _leave_replaced_cluster(self, metadata: PolicyMetadata) -> None:
        """Restarts the session when the weights of a new cluster replace the cached ones of another."""
        if not self.client.credit_gate.get_cached_cluster_id(metadata):
            with self._lock:
                if self._cached_cluster_id != self.client.sender.cluster_id:
                    has_episode_started = self._has_episode_started
                    self.reset()
                    self._builder, self._has_episode_started = None, has_episode_started
                self._cached_cluster_id = None

    def select_action(
        self,
        observation_arrays: list[NDArray[Any]],
        outputs: Floats,
        next_state: Floats | None,
        metadata: PolicyMetadata,
        action_mask: ArrayLike | None,
    ) -> Value:
        """Completes `act` for a caller that has called `await_ready` and `assign_episode`, and run the network."""
        action_space = metadata.spaces.with_env(self.env_spaces).action
        mask = encode_mask(action_space, action_mask)
        if self._pending:
            # The previous action was never executed, so its predicted action chunk is invalid.
            self._ensemble.discard_predictions()
        if not self._has_episode_started:
            self._assignment = confirm_assignment(self._assignment, metadata.trial)
        selector = metadata.selector.for_rank(self._rank).with_mask(mask)
        rng = self._random.generator
        action, log_prob = selector.sample(
            self._ensemble.combine_outputs(metadata, outputs, observation_arrays, rng), rng
        )
        env_action = action_space.to_env(action)
        packed_action = (
            [action.to_bytes(4, "little")] if isinstance(action, int) else action_space.pack(env_action)
        )
        step = PendingStep(
            [array.tobytes() for array in observation_arrays],
            packed_action,
            log_prob,
            metadata.version,
            self.get_recurrent_state(metadata),
            action_mask=mask,
        )
        self._pending = _PendingAction(step, metadata, next_state)
        return env_action

    def observe(
        self,
        reward: float,
        next_observation: Value,
        terminated: bool,
        truncated: bool,
        executed_action: Value | None = None,
        *,
        next_action_mask: ArrayLike | None = None,
        episode_return: float | None = None,
        info: Mapping[str, Any] | None = None,
    ) -> None:
        """Records the result of the last `act`.

        Args:
            reward: Reward for the step.
            next_observation: Observation after the step.
            terminated: Whether the episode reached a terminal state, from which no value is bootstrapped.
            truncated: Whether the episode ended for another reason, such as a time limit.
            executed_action: The action executed instead of the policy's, if any. The step is then recorded
                as an intervention.
            next_action_mask: The mask of `next_observation`. Defaults to that of the next `act`, so it
                matters most on a truncated step.
            episode_return: The return to report if the step ends the episode, as when `reward` is scaled.
                Defaults to the sum of the rewards.
            info: The step's info dict. If the step ends the episode, the learner reports the means of its
                booleans and numbers, such as `is_success`.

        Raises:
            ValueError: `next_observation`, `executed_action` or the mask is invalid.
        """
        if self.is_fallback:
            self._has_episode_started = not (terminated or truncated)
            return
        with self._lock:
            if self._closed or self._pending is None:
                raise ValueError("the actor is closed" if self._closed else "each observe must follow an act")
            step, metadata, next_state = self._pending
            spaces = metadata.spaces.with_env(self.env_spaces)
            if executed_action is not None:
                packed_action = spaces.action.pack(executed_action)
                step = step._replace(action=packed_action, log_prob=None, intervention=True)
                self._ensemble.discard_predictions()
            if self._assignment:
                step = step._replace(trial_id=self._assignment.trial_id)
            packed_observation = spaces.observation.pack(next_observation)
            next_mask = encode_next_mask(spaces.action, next_action_mask, terminated, truncated)
            if self._builder is None:
                self._cached_cluster_id = self.client.credit_gate.get_cached_cluster_id(metadata)
                self._builder = ChunkBuilder(
                    self.client.policy_name,
                    self._name,
                    self._session,
                    metadata.spaces,
                    partial(self.client.sender.send_chunk, cluster_id=self._cached_cluster_id),
                )
            self._builder.add(
                step,
                float(reward),
                packed_observation,
                bool(terminated),
                bool(truncated),
                next_mask,
                episode_return,
                info,
            )
            self._pending, self._has_episode_started = None, True
            self._ensemble.state = next_state
            self._group.step_count += 1
        if terminated or truncated:
            self.reset()

    def reset(self) -> None:
        """Starts a new episode. Needed only when an episode is abandoned before it ends."""
        with self._lock:
            if self._builder:
                self._builder.end_episode()
            self._assignment, self._has_episode_started = None, False
        self._ensemble.reset()
        if self._deadline_monitor:
            self._deadline_monitor.reset()

    def flush(self) -> None:
        """Queues the buffered steps for sending, without waiting for their delivery."""
        with self._lock:
            if self._builder:
                self._builder.flush()

    def detach(self) -> None:
        """Flushes the buffered steps and rejects further ones, without closing the client."""
        with self._lock:
            self.flush()
            if self._closed:
                return
            self._closed = True
        self.client.actors.discard(self)
        self._group.member_count -= 1
        if not self._group.member_count:
            self.client.credit_gate.groups.discard(self._group)

    def close(self) -> None:
        """Flushes the buffered steps, and closes the client unless it is shared. See `Client.close`."""
        self.detach()
        if self._owns_client:
            self.client.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def resolve_client(kafka: str | Client, policy: str | None, options: dict[str, Any]) -> Client:
    """Returns `kafka` if it is a `Client`, and otherwise a new client for those bootstrap servers."""
    if isinstance(kafka, Client):
        if policy not in (None, kafka.policy_name):
            raise ValueError(
                f"invalid policy={policy!r}; expected the shared Client's, {kafka.policy_name!r}"
            )
        if options:
            raise ValueError(f"options {sorted(options)} conflict with a shared Client; pass them to Client")
        return kafka
    if policy is None:
        raise ValueError(
            "policy is required unless kafka is a Client, as in Actor(servers, policy='cartpole')"
        )
    return Client(kafka, policy, **options)
