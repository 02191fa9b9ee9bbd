"""Drives the dashboard and reports in headless Chromium."""

import base64
import contextlib
import itertools
import os
import re
import shutil
import urllib.request
from pathlib import Path

import gymnasium
import pytest
from helpers import wait_until
from selenium import webdriver

HTML_INJECTION = "<img src=x onerror=alert(1)>"
OFFLINE_FLAGS = (
    "--disable-quic --disable-background-networking --disable-component-update --disable-sync --no-first-run"
)
VIEWPORT_WIDTHS = (390, 1280)
# Each poll is a round trip through chromedriver and Chromium.
POLL_INTERVAL_SECONDS = 0.25

# Returns each word of a table that is rendered on several lines, and the page itself if it scrolls sideways.
FIND_LAYOUT_FAULTS_SCRIPT = """
const faults = document.documentElement.scrollWidth > innerWidth ? ["the page overflows"] : [];
for (const cell of document.querySelectorAll(".figures :is(th, td), #summary dd")) {
  const walker = document.createTreeWalker(cell, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    for (const word of walker.currentNode.data.matchAll(cell.matches(".prose") ? /(?<!\\S)\\w{2,20}(?!\\S)/g : /\\S+/g)) {
      const range = new Range();
      range.setStart(walker.currentNode, word.index);
      range.setEnd(walker.currentNode, word.index + word[0].length);
      const lineCount = new Set([...range.getClientRects()].map((rectangle) => rectangle.top)).size;
      if (lineCount > 1) faults.push(word[0]);
    }
  }
}
return faults;
"""


def await_match(pattern, get_texts):
    wait_until(lambda: any(re.search(pattern, text) for text in get_texts()), POLL_INTERVAL_SECONDS)


class Browser:
    def __init__(self, driver):
        self.driver = driver

    def execute_script(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def get_texts(self, selector):
        return self.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)", selector
        )

    def await_text(self, selector, pattern):
        await_match(pattern, lambda: self.get_texts(selector))

    def get_visible_texts(self, selector):
        return self.execute_script(
            "return [...document.querySelectorAll(arguments[0])]"
            ".filter(e => e.checkVisibility()).map(e => e.textContent)",
            selector,
        )

    def set_viewport(self, width, color_scheme="light"):
        metrics = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        features = [{"name": "prefers-color-scheme", "value": color_scheme}]
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
        self.driver.execute_async_script("requestAnimationFrame(() => requestAnimationFrame(arguments[0]))")

    def find_layout_faults(self):
        return self.execute_script(FIND_LAYOUT_FAULTS_SCRIPT)

    def await_visible_text(self, selector, pattern):
        """Waits for the text at each viewport width, and asserts that the layout is intact there."""
        for width in VIEWPORT_WIDTHS:
            self.set_viewport(width)
            await_match(pattern, lambda: self.get_visible_texts(selector))
            assert not (faults := self.find_layout_faults()), f"at {width} px: {faults}"

    def get_rows(self, selector):
        """Returns the cell texts of the table within `selector`, with the headings first."""
        return self.execute_script(
            "return [...document.querySelectorAll(arguments[0] + ' tr')]"
            ".map(row => [...row.cells].map(cell => cell.textContent))",
            selector,
        )

    def get_summary(self):
        """Returns the labeled values of a single run."""
        return dict(
            zip(self.get_visible_texts("#summary dt"), self.get_visible_texts("#summary dd"), strict=True)
        )

    def save_screenshots(self, name):
        """Saves the page at each width and color scheme, if `FRESHET_SCREENSHOTS` names a directory."""
        if directory := os.environ.get("FRESHET_SCREENSHOTS"):
            for width, color_scheme in itertools.product(VIEWPORT_WIDTHS, ["light", "dark"]):
                self.set_viewport(width, color_scheme)
                height = self.execute_script("return document.documentElement.scrollHeight")
                clip = {"x": 0, "y": 0, "width": width, "height": height, "scale": 1}
                image = self.driver.execute_cdp_cmd(
                    "Page.captureScreenshot", {"clip": clip, "captureBeyondViewport": True}
                )
                Path(directory, f"{name}-{width}-{color_scheme}.png").write_bytes(
                    base64.b64decode(image["data"])
                )

    def get_chart_data(self, title):
        """Returns the series that were passed to the chart library."""
        return self.execute_script("return chartsByTitle.get(arguments[0])?.plot.data ?? [[]]", title)

    def get_console_errors(self):
        """Returns script errors, content security policy violations and failed requests other than `/states`."""
        return [
            entry["message"]
            for entry in self.driver.get_log("browser")
            if not re.match(r"http://127\.0\.0\.1:\d+/states", entry["message"])
        ]


@contextlib.contextmanager
def start_browser():
    if not shutil.which("chromedriver"):
        pytest.skip("chromedriver is not on the path")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium") or ""
    for flag in [
        "--headless",
        "--disable-gpu",
        "--hide-scrollbars",
        "--window-size=1400,1100",
        *OFFLINE_FLAGS.split(),
    ]:
        options.add_argument(flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "WARNING"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield Browser(driver)


def run_episodes(actor, returns, should_stop):
    env = gymnasium.make("CartPole-v1")
    with actor:
        while not should_stop():
            (observation, _), episode_return, episode_ended = env.reset(), 0, False
            while not episode_ended:
                observation, reward, terminated, truncated, _ = env.step(actor.act(observation))
                actor.observe(reward, observation, terminated, truncated)
                episode_return, episode_ended = episode_return + reward, terminated or truncated
            returns.append(episode_return)


def await_dashboard_url(port):
    def is_responding():
        try:
            return urllib.request.urlopen(f"http://127.0.0.1:{port}/").status == 200
        except OSError:
            return False

    wait_until(is_responding)
    return f"http://127.0.0.1:{port}/"
