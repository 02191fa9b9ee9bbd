import pytest

from freshet.deadline import DeadlineMonitor, StepThrottle


def test_counts_and_logs_late_step_except_after_reset(caplog):
    monitor = DeadlineMonitor("arm", 50)
    for now in (1, 1.02, 1.049, 1.08, 1.1):
        monitor.record_step(now)
    monitor.reset()
    monitor.record_step(9)
    assert monitor.missed_count == 1
    assert "arm missed 50 Hz: a step took 31 ms" in caplog.text


class ManualClock:
    """Replaces the `time` module. Each sleep lasts 1 ms longer than requested."""

    def __init__(self):
        self.now, self.sleep_count = 100.0, 0

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds + 0.001
        self.sleep_count += 1


@pytest.mark.parametrize(
    ("work_seconds", "expected_start_times", "expected_sleep_count"),
    [
        pytest.param([0.02] * 4, [0, 0.101, 0.201, 0.301], 3, id="fast loop does not drift"),
        pytest.param([0.102] * 4, [0, 0.102, 0.204, 0.306], 0, id="sleeping loop is not delayed"),
        pytest.param([0.35, 0, 0, 0], [0, 0.35, 0.451, 0.551], 2, id="no burst after a stall"),
    ],
)
def test_throttle_sleeps_for_remainder_of_period(
    work_seconds, expected_start_times, expected_sleep_count, monkeypatch
):
    clock = ManualClock()
    monkeypatch.setattr("freshet.deadline.time", clock)
    throttle, start_times = StepThrottle(10), []
    for seconds in work_seconds:
        throttle.wait_for_next_step()
        start_times.append(clock.now - 100)
        clock.now += seconds
    assert start_times == pytest.approx(expected_start_times)
    assert clock.sleep_count == expected_sleep_count
