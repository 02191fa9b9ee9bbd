"""gRPC client for the inference server, `freshet serve`."""

import contextlib
import json
import os
import queue
import random
import re
import threading
import time
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from freshet import lifecycle
from freshet.action_masks import encode_mask
from freshet.canary import parse_trial
from freshet.errors import ServerBusy, ServerError
from freshet.grpc_channel import ForkSafeChannel
from freshet.predictor import PolicyMetadata, Prediction, Predictor
from freshet.spaces import Floats, Value, flatten
from freshet.wire import REPLY, REQUEST, Record

try:
    import grpc  # type: ignore[import-untyped]
except ImportError as error:
    raise ImportError("remote inference requires gRPC; run: pip install grpcio") from error

_ADDRESS = re.compile(
    r"(?:(?P<scheme>tls|plain)://)?(?P<endpoint>(?P<host>[\w.-]+|\[[0-9a-fA-F:]+\]):\d{1,5})"
)
_LOOPBACK = re.compile(r"localhost|127(\.\d+){3}|\[::1\]")
_MAX_REQUEST_BYTES = 16 << 20
# Requests the environment's own spaces in the metadata.
_ENV_SPACES_HEADER = ("freshet-env-spaces", "1")
# Requests the active canary trial in the metadata.
_CANARY_HEADER = ("freshet-canary", "1")
_CHANNEL_OPTIONS = {
    "grpc.max_receive_message_length": -1,
    "grpc.keepalive_time_ms": 10_000,
    "grpc.keepalive_timeout_ms": 10_000,
    "grpc.http2.max_pings_without_data": 0,
    "grpc.initial_reconnect_backoff_ms": 100,
    "grpc.max_reconnect_backoff_ms": 500,
    "grpc.enable_http_proxy": 0,
    "grpc.enable_retries": 0,
}


class _ServerUnavailable(Exception):
    """A transient connection failure. The request can be retried."""


class _Stream:
    """A bidirectional `Act` stream. The server sends `metadata` first, and again only when it changes."""

    metadata: PolicyMetadata

    def __init__(self, channel: Any, headers: Any) -> None:
        self.requests: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        method = channel.stream_stream("/freshet.Inference/Act")
        self.replies = method(iter(self.requests.get, None), metadata=headers)

    def close(self) -> None:
        self.replies.cancel()
        self.requests.put(None)


# During a trial, a stream's profile alternates between those of the two versions.
@lru_cache(maxsize=4)
def _parse_metadata(profile: str) -> PolicyMetadata:
    description = json.loads(profile)
    metadata = PolicyMetadata(description, description["stateWidth"], description.get("envSpaces"))
    metadata.trial = parse_trial(description.get("trial"))
    return metadata


class InferenceClient:
    """A channel to one inference server, with a pool of streams. Thread-safe.

    Args:
        address: See `Policy.connect`.
        retry_when_busy: Whether to retry instead of raising `ServerBusy`. Also extends the retry timeout
            from 10 s to 60 s.
    """

    def __init__(self, address: str, retry_when_busy: bool = False) -> None:
        parsed = _ADDRESS.fullmatch(address)
        if not parsed:
            raise ValueError(
                f"invalid inference server address {address!r}; expected HOST:PORT, tls://HOST:PORT or plain://HOST:PORT"
            )
        self._server_label = f"the inference server at {address}"
        self._retry_when_busy = retry_when_busy
        self._expected_policy: str | None = None
        self._idle_streams: list[_Stream] = []
        self._closed = threading.Event()
        token = os.environ.get("FRESHET_SERVE_TOKEN", "").strip()
        if not re.fullmatch("[!-~]*", token):
            raise ValueError("invalid FRESHET_SERVE_TOKEN; expected printable ASCII without spaces")
        self._headers = (_ENV_SPACES_HEADER, *([("authorization", f"Bearer {token}")] if token else []))
        target, options = f"dns:///{parsed['endpoint']}", list(_CHANNEL_OPTIONS.items())
        if parsed["scheme"] == "plain" or (parsed["scheme"] is None and _LOOPBACK.fullmatch(parsed["host"])):
            create_channel = partial(grpc.insecure_channel, target, options)
        else:
            ca_file = os.environ.get("FRESHET_SERVE_CA")
            credentials = grpc.ssl_channel_credentials(Path(ca_file).read_bytes() if ca_file else None)
            create_channel = partial(grpc.secure_channel, target, credentials, options)
        self._channel = ForkSafeChannel(create_channel, self._close_idle_streams)
        lifecycle.register_fork_aware(self)

    def reset_after_fork(self) -> None:
        self._idle_streams.clear()

    def send_request(self, request: Record) -> tuple[Record, PolicyMetadata]:
        """Returns the reply and its version's metadata, retrying with jittered exponential backoff."""
        data = REQUEST.encode(request)
        if len(data) > _MAX_REQUEST_BYTES:
            raise ValueError(
                f"the request has {len(data)} bytes; expected at most {_MAX_REQUEST_BYTES >> 20} MiB; send fewer observations"
            )
        deadline, backoff_seconds = time.monotonic() + (60 if self._retry_when_busy else 10), 0.001
        while True:
            try:
                return self._send_once(data)
            except ServerBusy:
                if not self._retry_when_busy or time.monotonic() > deadline:
                    raise
            except _ServerUnavailable as error:
                if time.monotonic() > deadline or self._closed.is_set():
                    raise ServerError(f"{self._server_label} is unavailable: {error}") from None
            time.sleep(random.random() * backoff_seconds)
            backoff_seconds = min(2 * backoff_seconds, 0.1)

    def _send_once(self, data: bytes) -> tuple[Record, PolicyMetadata]:
        try:
            stream = self._idle_streams.pop()
        except IndexError:
            stream = self._channel.start_call(partial(_Stream, headers=self._headers))
        try:
            stream.requests.put(data)
            reply = REPLY.decode(self._receive_reply(stream.replies))
        except BaseException:
            stream.close()
            # The idle streams share this connection, so they have probably failed too.
            self._close_idle_streams()
            raise
        if reply["profile"]:
            stream.metadata = _parse_metadata(reply["profile"])
        if reply["outcome"] == "UNAVAILABLE":
            stream.close()
            raise _ServerUnavailable(reply["reason"])
        metadata = stream.metadata
        self._idle_streams.append(stream)
        self._check_policy(reply)
        if reply["outcome"] == "INVALID":
            raise ValueError(reply["reason"])
        if reply["outcome"] == "BUSY":
            raise ServerBusy(f"{self._server_label} {reply['reason']}")
        return reply, metadata

    def _close_idle_streams(self) -> None:
        with contextlib.suppress(IndexError):
            while True:
                self._idle_streams.pop().close()

    def _check_policy(self, reply: Record) -> None:
        if self._expected_policy not in (None, reply["policy"]):
            actual = f"policy {reply['policy']}" if reply["policy"] else "a policy file"
            raise ValueError(f"{self._server_label} serves {actual}; expected policy {self._expected_policy}")

    def _receive_reply(self, replies: Any) -> bytes:
        try:
            data: bytes = next(replies)
        except StopIteration:
            raise _ServerUnavailable("the server closed the stream") from None
        except grpc.RpcError as error:
            code, details = error.code(), error.details()
            # gRPC reports TLS failures as UNAVAILABLE too, but retrying cannot fix them.
            if code == grpc.StatusCode.UNAVAILABLE and not re.search("(?i)ssl|tls|verif", details):
                raise _ServerUnavailable(details) from None
            # The channel was closed, as before a fork.
            if code == grpc.StatusCode.CANCELLED:
                raise _ServerUnavailable(details) from None
            if code == grpc.StatusCode.RESOURCE_EXHAUSTED:
                raise ServerBusy(f"{self._server_label} {details}") from None
            raise ServerError(f"request to {self._server_label} failed: {details}") from None
        return data

    def subscribe(
        self, policy: str, on_version: Callable[[Predictor], None], on_error: Callable[[Exception], None]
    ) -> threading.Thread:
        """Starts a thread that calls `on_version` for each version of `policy` that the server loads.

        The thread reconnects after transient failures. It ends on `close`, or after calling `on_error`.
        """
        self._expected_policy = policy
        self._headers = (*self._headers, _CANARY_HEADER)

        def read_versions() -> None:
            replies = self._channel.start_call(
                lambda channel: channel.unary_stream("/freshet.Inference/Watch")(b"", metadata=self._headers)
            )
            while True:
                reply = REPLY.decode(self._receive_reply(replies))
                self._check_policy(reply)
                on_version(RemotePolicy(self, _parse_metadata(reply["profile"])))

        def read_versions_with_retries() -> None:
            while not self._closed.is_set():
                try:
                    read_versions()
                except (_ServerUnavailable, ServerBusy):
                    self._closed.wait(0.1)
                except (ServerError, ValueError) as error:
                    on_error(error)
                    return

        thread = threading.Thread(target=read_versions_with_retries, name="freshet-inference", daemon=True)
        thread.start()
        return thread

    def close(self) -> None:
        self._closed.set()
        self._channel.close()


class Decision(NamedTuple):
    """An action selected by the server.

    Attributes:
        action: The action, in the environment's action space.
        log_prob: Log-probability or log-density of the action.
        version: The policy version that selected it.
        value: The state's estimated value, or None if the policy does not publish one.
        probabilities: The probability of every action, or None unless actions are discrete.
        state: The next LSTM state, or None if the policy has no LSTM.
    """

    action: Value
    log_prob: float
    version: int
    value: float | None
    probabilities: Floats | None
    state: Floats | None


class RemotePolicy(Predictor):
    """A policy that runs on an inference server. Create one with `Policy.connect`.

    Thread-safe and fork-safe: concurrent calls use separate streams. `version` is that of the latest reply.
    """

    def __init__(
        self, client: InferenceClient, metadata: PolicyMetadata, candidate_trial_id: int | None = None
    ) -> None:
        self._client = client
        self._candidate_trial_id = candidate_trial_id
        self.metadata = metadata

    @classmethod
    def connect(cls, client: InferenceClient) -> Self:
        """Fetches the metadata with an empty request. Closes `client` if that fails."""
        try:
            return cls(client, client.send_request({"rows": 0, "columns": [], "rank": None})[1])
        except BaseException:
            client.close()
            raise

    def _get_candidate(self, trial_id: int) -> Predictor:
        # The server uses its stable version if the trial has ended.
        return RemotePolicy(self._client, self.metadata, trial_id)

    def _request_inference(
        self, inputs: Floats, states: Floats | None, rank: float | None, action_mask: bytes | None = None
    ) -> tuple[Record, PolicyMetadata]:
        columns, offset = [], 0
        for column in self.spaces.observation.columns:
            data = column.cast(inputs[..., offset : offset + column.size]).tobytes()
            columns.append({"name": column.name, "data": data})
            offset += column.size
        if offset != inputs.shape[-1]:
            raise ValueError(f"the observation has {inputs.shape[-1]} elements; expected {offset}")
        if states is not None:
            row_states = np.broadcast_to(states, (*inputs.shape[:-1], states.shape[-1]))
            columns.append({"name": "state", "data": row_states.astype("<f4").tobytes()})
        if action_mask is not None:
            columns.append({"name": "allowed", "data": action_mask})
        if self._candidate_trial_id is not None:
            columns.append({"name": "candidate", "data": self._candidate_trial_id.to_bytes(4, "little")})
        reply, metadata = self._client.send_request(
            {"rows": inputs.size // offset, "columns": columns, "rank": rank}
        )
        self.metadata = metadata
        return reply, metadata

    def predict(self, inputs: Floats, states: Floats | None) -> Prediction:
        reply, metadata = self._request_inference(inputs, states, None)
        shape = (*inputs.shape[:-1], -1)
        next_states = _decode_floats(reply["states"]).reshape(shape) if reply["states"] else None
        return _decode_floats(reply["outputs"]).reshape(shape), next_states, metadata

    def decide(
        self,
        observation: Value,
        greedy: bool = True,
        state: Floats | None = None,
        *,
        action_mask: ArrayLike | None = None,
    ) -> Decision:
        """Selects the action on the server.

        Args:
            observation: A value of the policy's observation space.
            greedy: If False, samples the action from the exploration distribution.
            state: The previous decision's `state`, for a policy with an LSTM.
            action_mask: One boolean per discrete action, true if the action is allowed.

        Raises:
            ValueError: The observation or the mask is invalid.
            ServerBusy: The server's queue is full.
            ServerError: The server rejected the client, or was unavailable for 10 s.
        """
        inputs = flatten(self.spaces.observation.to_arrays(observation))
        mask = encode_mask(self.spaces.action, action_mask)
        reply, metadata = self._request_inference(inputs, state, None if greedy else 0.5, mask)
        remaining = _decode_floats(reply["actions"])
        leaves: list[Any] = []
        for column in metadata.spaces.action.columns:
            leaf, remaining = remaining[: column.size], remaining[column.size :]
            if column.value_counts:
                leaves.append(leaf.astype(np.int64) if column.shape else int(leaf[0]))
            else:
                leaves.append(leaf)
        return Decision(
            metadata.spaces.action.to_env(metadata.spaces.action.from_leaves(leaves)),
            float(_decode_floats(reply["logProbs"])[0]),
            reply["version"],
            float(_decode_floats(reply["values"])[0]) if reply["values"] else None,
            _decode_floats(reply["probabilities"]) if reply["probabilities"] else None,
            _decode_floats(reply["states"]) if reply["states"] else None,
        )

    def close(self) -> None:
        self._client.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _decode_floats(data: bytes) -> Floats:
    return np.frombuffer(data, "<f4").copy()
