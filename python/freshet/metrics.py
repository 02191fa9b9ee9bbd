"""The counters that clients expose for monitoring."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class ClientMetrics:
    """A snapshot of a client in this process. A decision or a reward counts as one step.

    Attributes:
        weights_version: Version of the weights in use, or None if there are none.
        weights_age_seconds: Time since those weights were received, or None if there are none.
        using_cached_weights: Whether those weights were loaded from the cache on disk.
        fallback_count: Number of fallback actions returned.
        pending_step_count: Number of steps that Kafka has not acknowledged, including the spooled ones.
        spooled_step_count: Number of pending steps that are on disk.
        delivered_step_count: Number of steps that Kafka has acknowledged.
    """

    weights_version: int | None = None
    weights_age_seconds: float | None = None
    using_cached_weights: bool = False
    fallback_count: int = 0
    pending_step_count: int
    spooled_step_count: int
    delivered_step_count: int
