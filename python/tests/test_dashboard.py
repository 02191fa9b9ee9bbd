"""Tests the web UI and the HTML report in headless Chromium, and the TensorBoard files with its reader."""

import datetime
import json
import shutil
import threading
import urllib.request

import gymnasium
import pytest
from browsers import HTML_INJECTION, await_dashboard_url, run_episodes, start_browser
from confluent_kafka import Producer
from helpers import (
    find_free_port,
    run_command,
    start_command,
    wait_until,
)
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import freshet


@pytest.fixture
def browser():
    with start_browser() as started:
        yield started


def test_dashboard_report_and_tensorboard_show_complete_run(training, browser, tmp_path):
    port, returns, stop_event = find_free_port(), [], threading.Event()
    training.start("--dashboard-port", port, "--set", "stop.mean_return=none", "--set", "stop.env_steps=none")
    browser.driver.get(await_dashboard_url(port))
    browser.await_text("#limit", "waiting for its first steps")
    flink_url = browser.execute_script("return document.getElementById('flink').href")
    assert "Apache Flink" in urllib.request.urlopen(flink_url).read().decode()

    run_episodes(
        freshet.Actor(training.servers, policy="cartpole", name=HTML_INJECTION),
        returns,
        lambda: len(returns) == 20,
    )
    wait_until(lambda: len(browser.get_chart_data("Return by steps")[0]) == 20)
    assert browser.get_chart_data("Return by steps")[2] == returns

    active_actor = freshet.Actor(training.servers, policy="cartpole", name="active")
    thread = threading.Thread(target=run_episodes, args=(active_actor, returns, stop_event.is_set))
    thread.start()
    try:
        wait_until(
            lambda: (
                len(browser.get_chart_data("Return by steps")[0]) > 20
                and browser.get_chart_data("Loss: q")[0]
            )
        )
        browser.await_text("#actors tr.stopped", "stopped")
        assert browser.get_texts("#actors tr.stopped td:first-child") == [HTML_INJECTION]
        assert browser.get_texts("#actors tr:not(.stopped) td:first-child") == ["active"]
        browser.await_text("#limit", "^The (actors limit|learner limits) the run")
    finally:
        stop_event.set()
        thread.join()

    producer = Producer({"bootstrap.servers": training.servers})
    producer.produce("freshet.transitions", b"not a chunk")
    producer.flush()
    browser.await_text("#letters td", "not in Avro")
    assert browser.get_texts("img") == []

    run_command("control", "stop", "--out", training.output_directory)
    summary = training.await_summary()
    browser.await_text("#state", "finished")
    assert browser.get_texts("#ledger td")[:2] == ["Received", f"{int(sum(returns)):,}"]

    scalars = EventAccumulator(
        str(training.output_directory / "tensorboard"), size_guidance={"scalars": 0}
    ).Reload()
    assert [event.value for event in scalars.Scalars("episode/return")] == returns
    assert scalars.Scalars("episode/return")[-1].step == summary["ledger"]["received"]
    assert scalars.Scalars("loss/q")[-1].step == summary["updates"]
    assert scalars.Scalars("loss/q")[-1].value == pytest.approx(browser.get_chart_data("Loss: q")[1][-1])

    live_series = browser.get_chart_data("Return by steps")
    browser.driver.get((training.output_directory / "report.html").as_uri())
    assert browser.get_chart_data("Return by steps") == live_series
    assert HTML_INJECTION in browser.get_texts("#actors td")

    # Without history.json, the report is computed from the Kafka log.
    copied_run = shutil.copytree(
        training.output_directory,
        tmp_path / f"<!--<script>{HTML_INJECTION}",
        ignore=lambda *_: ["history.json"],
    )
    run_command("report", training.output_directory, copied_run, "--out", tmp_path / "both.html")
    browser.driver.get((tmp_path / "both.html").as_uri())
    assert browser.get_chart_data("Return by steps") == [live_series[0], live_series[1], live_series[1]]
    assert copied_run.name in browser.get_texts(".u-label")
    assert browser.get_texts("img") == []
    assert browser.get_console_errors() == []


def test_standalone_dashboard_reports_unavailable_job_broker_and_server(training, browser):
    training.start()
    training.await_broker()
    dashboards = [
        start_command("dashboard", "--kafka", training.servers, "--port", 0, "--prefix", prefix)
        for prefix in ["other", "freshet"]
    ]
    try:
        other_prefix_url, default_prefix_url = (
            json.loads(dashboard.stdout.readline())["url"] for dashboard in dashboards
        )
        browser.driver.get(other_prefix_url)
        browser.await_text("#notice", "No job has reported to other.events")
        browser.driver.get(default_prefix_url)
        browser.await_text("#state", "waiting")
        training.kill()
        browser.await_text("#notice", f"Kafka at {training.servers}")
        training.start()
        browser.await_text("#state", "waiting")
    finally:
        for dashboard in dashboards:
            dashboard.kill()
            dashboard.communicate()
    browser.await_text("#notice", "Freshet is not answering")
    assert browser.get_texts("#name") == ["cartpole"]


def write_demonstrations(file, step_count):
    env = gymnasium.make("CartPole-v1")
    observation, _ = env.reset(seed=0)
    with freshet.Recorder(file, env) as recorder:
        for step in range(step_count):
            recorder.add(observation, 0, 1.0, observation.copy(), step == step_count - 1, False)


def run_control(training, *arguments):
    return run_command("control", *arguments, "--out", training.output_directory)


def assert_eight_tabs_load(browser, url):
    first_tab = browser.driver.current_window_handle
    for _ in range(7):
        browser.driver.switch_to.new_window("tab")
        browser.driver.get(url)
        browser.await_text("#state", "paused")
    browser.await_visible_text("#state", "paused")
    for tab in set(browser.driver.window_handles) - {first_tab}:
        browser.driver.switch_to.window(tab)
        browser.driver.close()
    browser.driver.switch_to.window(first_tab)


def test_pages_show_each_state_of_run(training, browser, tmp_path):
    port, returns = find_free_port(), []
    write_demonstrations(tmp_path / "expert.avro", 50)
    options = ["--dashboard-port", port, "--set", "replay.min_size=256"]
    training.start(*options, "--seed", 7, "--set", f"demonstrations=[{tmp_path / 'expert.avro'}]")
    url = await_dashboard_url(port)
    browser.driver.get(url)
    browser.await_visible_text("#state", "waiting")
    # The time before the first report is too short to observe reliably, so this renders the state without it.
    startup_notice = browser.execute_script(
        "showStatusOf({...latestState, runs: []}); return document.getElementById('notice').textContent"
    )
    assert startup_notice.startswith("The job is starting")
    browser.await_visible_text("#config tr", "^algorithm.learning_rate0.002$")
    assert browser.get_summary()["Seed"] == "7"

    run_episodes(
        freshet.Actor(training.servers, policy="cartpole", name="robot"), returns, lambda: sum(returns) > 600
    )
    browser.await_visible_text("#state", "stalled")
    browser.await_visible_text("#limit", "^No steps have arrived for")
    browser.await_visible_text("#actors tr.stopped", "robot")
    run_control(training, "pause")
    browser.await_visible_text("#state", "paused")
    assert [row[:2] for row in browser.get_rows("#actors")[1:]] == [["robot", "stopped"]]
    run_control(training, "save")
    version = int(browser.get_summary()["Updates"].replace(",", ""))
    run_control(training, "pin", version)
    browser.await_visible_text("#notes p", f"^Actors are pinned to version {version:,}")
    browser.await_visible_text("#notes p", "^Learning has been paused for")
    browser.save_screenshots("paused")
    assert_eight_tabs_load(browser, url)

    # A copy of an active run is what a kill would leave.
    killed_run = shutil.copytree(
        training.output_directory,
        tmp_path / "killed",
        ignore=shutil.ignore_patterns("checkpoints", "scratch"),
    )
    run_command("report", training.output_directory, killed_run, "--out", tmp_path / "unfinished.html")
    producer = Producer({"bootstrap.servers": training.servers})
    producer.produce("freshet.transitions", b"not a chunk")
    producer.flush()
    browser.await_visible_text("#letters td", "not in Avro")
    run_control(training, "stop")
    summary = training.await_summary()
    browser.await_visible_text("#state", "finished")
    finished_run = training.output_directory
    dead_letters = run_command("dead-letters", "--out", finished_run)
    assert dead_letters["count"] == 1
    assert "not in Avro" in dead_letters["dead_letters"][0]["reason"]

    training.output_directory = tmp_path / "diverging"
    training.start(*options, "--seed", 8)
    browser.await_visible_text("#notice", "^Another process now serves this address")
    assert browser.get_texts("#state") == ["finished"]
    assert browser.get_summary()["Seed"] == "7"
    browser.driver.refresh()
    browser.await_visible_text("#config tr", "^seed8$")
    with freshet.Actor(training.servers, policy="cartpole") as actor:
        for step in range(600):
            actor.act([0.0] * 4)
            actor.observe(3e38, [0.0] * 4, step % 100 == 99, False)
    browser.await_visible_text("#state", "failing")
    browser.await_visible_text("#notes .fault", "updates were skipped")
    browser.save_screenshots("failing")
    training.kill()
    browser.await_visible_text("#notice", "may have been killed")
    assert browser.get_visible_texts("#limit") == []

    browser.driver.get((tmp_path / "unfinished.html").as_uri())
    browser.await_visible_text("#notes p", "^run: The run was still running")
    browser.await_visible_text("#notes p", "^killed: The run was killed")
    browser.await_visible_text("#notes p", "^killed: Learning was paused")
    assert [row[1] for row in browser.get_rows("#summary")] == ["State", "running", "killed"]

    browser.driver.get((finished_run / "report.html").as_uri())
    browser.await_visible_text("#ledger tr", "^Demonstrations50$")
    assert browser.get_summary()["Steps"] == f"{summary['env_steps']:,}" == f"{int(sum(returns)):,}"
    assert browser.get_chart_data("Return by steps")[0][-1] == summary["env_steps"]
    assert browser.get_summary()["Time"] == "{}:{:02}".format(*divmod(int(summary["seconds"] + 0.5), 60))
    assert str(datetime.datetime.now().astimezone().year) in browser.get_summary()["Started"]
    assert browser.get_console_errors() == []
