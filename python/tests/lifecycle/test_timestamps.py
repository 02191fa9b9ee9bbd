"""The event times of rewards, and clock skew."""

import time
from datetime import UTC, datetime

import pytest
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, NewTopic
from helpers import wait_until

import freshet
from freshet import kafka_clients

from .clients import OBSERVATION, list_spool_files, read_records


def test_reward_carries_event_id_and_time(servers, policy):
    with freshet.Rewards(servers, policy) as rewards:
        rewards.reward("a", 1, event_id=17, time=datetime(2030, 1, 31, 12, tzinfo=UTC))
        rewards.reward("a", 1, time=1896091200.001)
        for invalid_time in (datetime(2030, 1, 31), 1896091200001, 5, float("nan")):  # noqa: DTZ001
            with pytest.raises(ValueError, match="invalid time="):
                rewards.reward("a", 1, time=invalid_time)
        with pytest.raises(ValueError, match="invalid event_id="):
            rewards.reward("a", 1, event_id=" ")

    assert [(record.get("event"), record["time"]) for record in read_records(servers, policy)] == [
        ("17", 1896091200000),
        (None, 1896091200001),
    ]


class FutureClockProducer(Producer):
    """Stamps records as librdkafka does on a host whose clock is two hours ahead."""

    def produce(self, *arguments, **options):
        super().produce(*arguments, **options, timestamp=int(1000 * (time.time() + 7200)))


def test_steps_arrive_when_local_clock_is_ahead(servers, policy, monkeypatch):
    monkeypatch.setattr(kafka_clients, "Producer", FutureClockProducer)
    with freshet.Actor(servers, policy) as actor:
        actor.act(OBSERVATION)
        actor.observe(1, OBSERVATION, True, False)

    assert len(read_records(servers, policy, "freshet.transitions")) == 1


def test_spools_records_and_names_clock_when_topic_rejects_timestamps(servers, policy, monkeypatch):
    monkeypatch.setattr(kafka_clients, "Producer", FutureClockProducer)
    admin = AdminClient({"bootstrap.servers": servers})
    admin.create_topics([NewTopic("manual.decisions", 1)])["manual.decisions"].result()
    with (
        freshet.Rewards(servers, policy, prefix="manual") as rewards,
        pytest.raises(freshet.DeliveryError, match="this host's clock differs from the broker's"),
    ):
        wait_until(lambda: rewards.reward("a", 1))

    assert len(list_spool_files()) == rewards.get_metrics().pending_step_count > 0


def test_uses_broker_time_when_local_clock_is_behind(servers, policy, monkeypatch):
    start_millis, get_time = int(time.time() * 1000), time.time
    monkeypatch.setattr(time, "time", lambda: get_time() - 7200)
    with freshet.Decider(servers, policy) as decider:
        decider.decide("first", OBSERVATION)
        wait_until(lambda: decider.get_metrics().delivered_step_count)
        decider.decide("second", OBSERVATION)

    first, second = (decision["episode"] for decision in read_records(servers, policy))
    assert first < start_millis <= second <= get_time() * 1000
