"""Tests reports in headless Chromium, on run directories that are derived from one stored run."""

import json
import re

import numpy as np
import pytest
from browsers import HTML_INJECTION, VIEWPORT_WIDTHS, start_browser
from helpers import PROJECT_ROOT, run_command
from selenium.webdriver import ActionChains

STORED_HISTORY = PROJECT_ROOT / "cli/src/test/resources/formats-v1/history.json"
SETTINGS = [(rate, gamma) for rate in (0.0005, 0.001, 0.002, 0.004) for gamma in (0.9, 0.99)]
SEED_COUNT = 3
SECRET = "hunter2-secret"
METRIC_TITLES = {
    "episode/length": "Episode length",
    "info/is_success": "Success rate",
    f"info/{HTML_INJECTION}": f"Info: {HTML_INJECTION}",
    "learner/approx_kl": "Approximate KL",
    "learner/critic_gradient_norm": "Gradient norm: critic",
    "learner/custom": "Metric: custom",
}


def write_run(parent, setting_index, seed):
    """Scales the stored run's returns by a known factor, and its steps so that the runs end at different steps."""
    learning_rate, gamma = SETTINGS[setting_index]
    directory = parent / f"cartpole-dqn-lr{learning_rate}-gamma{gamma}-seed{seed}"
    directory.mkdir()
    history = json.loads(STORED_HISTORY.read_text())
    curves, scale = history["run"]["curves"], (setting_index + 2 + seed) / 10
    for curve in (curves["episode/mean_return"], curves["episode/return"]):
        curve |= {column: [scale * value for value in curve[column]] for column in ("mean", "low", "high")}
        curve["steps"] = [steps * (1 + setting_index) for steps in curve["steps"]]
    curves |= dict.fromkeys(METRIC_TITLES, curves["loss/q"])
    history["run"]["trainingReturn"] = 100 * scale
    summary = {
        "seconds": 31.2,
        "env_steps": 1234,
        "mean_return": 1,
        "evaluation": {"mean_return": 500 * scale},
    }
    config = {
        "policy": directory.name,
        "seed": seed,
        "env_args": {"login": SECRET, "gravity": 9.8},
        "algorithm": {"name": "dqn", "learning_rate": learning_rate, "gamma": gamma},
        "note": HTML_INJECTION,
    }
    for name, content in {"history.json": history, "summary.json": summary, "config.yaml": config}.items():
        (directory / name).write_text(json.dumps(content))
    return directory


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    """A directory with `sweep.html`, of 24 runs, and `single.html`, of the last of them."""
    parent = tmp_path_factory.mktemp("reports")
    runs = [write_run(parent, index, seed) for index in range(len(SETTINGS)) for seed in range(SEED_COUNT)]
    run_command("report", *runs, "--out", parent / "sweep.html")
    run_command("report", runs[-1], "--out", parent / "single.html")
    return parent


@pytest.fixture(scope="module")
def shared_browser():
    with start_browser() as started:
        yield started


@pytest.fixture(params=VIEWPORT_WIDTHS)
def browser(shared_browser, request):
    shared_browser.set_viewport(request.param)
    yield shared_browser
    assert shared_browser.get_texts("img") == []
    assert shared_browser.get_console_errors() == []


def get_legend_values(browser, title):
    return browser.get_visible_texts(f"[data-title='{title}'] .u-value")


def test_groups_seeds_by_setting(browser, reports):
    browser.driver.get((reports / "sweep.html").as_uri())
    assert browser.get_visible_texts("#differences") == [
        "The configs differ in policy, seed, algorithm.learning_rate, algorithm.gamma."
    ]
    headings, *rows = browser.get_rows("#settings")
    assert headings[1:] == [
        "learning_rate",
        "gamma",
        "Seeds",
        "Evaluation return",
        "Range",
        "Training return",
        "Range",
    ]
    assert len(rows) == len(SETTINGS)
    assert rows[0][1:] == ["0.0005", "0.9", "3", "150 ± 50", "100 to 200", "30 ± 10", "20 to 40"]

    final_return = json.loads(STORED_HISTORY.read_text())["run"]["curves"]["episode/mean_return"]["mean"][-1]
    mean, low, high = (
        [value for value in column if value is not None]
        for column in browser.get_chart_data("Return by steps")[1:4]
    )
    np.testing.assert_allclose([mean[-1], low[-1], high[-1]], np.array([0.3, 0.2, 0.4]) * final_return)
    assert len(get_legend_values(browser, "Return by steps")) == 1 + len(SETTINGS)
    assert browser.find_layout_faults() == []


def test_gives_each_run_its_own_color(browser, reports):
    browser.driver.get((reports / "sweep.html").as_uri())
    browser.driver.find_element("id", "ungrouped").click()
    colors = browser.execute_script(
        "return [...document.querySelectorAll(`[data-title='Return by steps'] .u-marker`)].slice(1)"
        ".map(marker => getComputedStyle(marker).borderColor)"
    )
    assert len(set(colors)) == len(colors) == len(SETTINGS) * SEED_COUNT
    assert browser.find_layout_faults() == []


def test_hover_shows_no_value_after_run_has_ended(browser, reports):
    browser.driver.get((reports / "sweep.html").as_uri())
    plot = browser.driver.find_element("css selector", "[data-title='Return by steps'] .u-over")
    browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", plot)
    ActionChains(browser.driver, duration=0).move_to_element_with_offset(
        plot, int(0.2 * plot.size["width"]), 0
    ).perform()
    # The cursor is at 70% of the longest setting's steps, which the first five settings do not reach.
    has_value = [value != "\N{EN DASH}" for value in get_legend_values(browser, "Return by steps")[1:]]
    ActionChains(browser.driver, duration=0).move_to_element(
        browser.driver.find_element("css selector", "[data-title] h2")
    ).perform()
    assert has_value == [False] * 5 + [True] * 3


def test_shows_config_and_summary_without_secrets(browser, reports):
    browser.driver.get((reports / "single.html").as_uri())
    config = dict(browser.get_rows("#config"))
    assert (config["env_args.login"], config["env_args.gravity"]) == ("(hidden 1)", "9.8")
    assert config["note"] == HTML_INJECTION
    assert not any(SECRET in file.read_text() for file in reports.glob("*.html"))
    summary = browser.get_summary()
    assert (summary["Seed"], summary["Steps"], summary["Time"]) == ("2", "1,234", "0:31")
    assert re.match(r"Jan \d, 2027", summary["Started"])
    assert browser.find_layout_faults() == []


@pytest.mark.parametrize("name", ["single", "sweep"])
def test_explains_terms_and_fills_legends(browser, reports, name):
    browser.driver.get((reports / f"{name}.html").as_uri())
    labels = browser.get_visible_texts("#summary :is(dt, th), #actors th, #ledger abbr")
    assert set(labels) - set(browser.get_visible_texts("#glossary dt")) <= {"Run"}
    titles = browser.get_visible_texts("#charts h2")
    assert set(METRIC_TITLES.values()) <= set(titles)
    assert len([text for text in browser.get_visible_texts("#charts .explanation") if text]) == len(titles)
    legend_values = browser.get_visible_texts(".u-value")
    assert len(legend_values) >= 2 * len(titles)
    assert [value for value in legend_values if not re.search(r"\d", value)] == []
    if browser.execute_script("return innerWidth") == max(VIEWPORT_WIDTHS):
        browser.save_screenshots(name)


def test_episode_lines_contrast_with_dark_background(browser, reports):
    browser.set_viewport(browser.execute_script("return innerWidth"), "dark")
    browser.driver.get((reports / "single.html").as_uri())
    colors = browser.execute_script("""
        const { card, plot } = chartsByTitle.get("Return by steps");
        const context = document.createElement("canvas").getContext("2d", { willReadFrequently: true });
        return [getComputedStyle(card).backgroundColor, plot.series[2].stroke()].map((color) => {
          context.fillStyle = color;
          context.fillRect(0, 0, 1, 1);
          return [...context.getImageData(0, 0, 1, 1).data].slice(0, 3);
        });
    """)
    background, line = (np.array(colors) / 255) ** 2.2 @ [0.2126, 0.7152, 0.0722]
    assert (line + 0.05) / (background + 0.05) > 2
