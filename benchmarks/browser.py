"""Loads each URL from stdin in headless Chromium, and prints the seconds until its charts are rendered."""

import os
import shutil
import sys
import time

from selenium import webdriver

OFFLINE_FLAGS = (
    "--disable-quic --disable-background-networking --disable-component-update --disable-sync --no-first-run"
)
AWAIT_RENDER_SCRIPT = """
const done = arguments[0];
const isRendered = () => location.protocol === "about:" || !document.querySelector("main").hidden;
const poll = () => requestAnimationFrame(isRendered() ? () => done() : poll);
poll();
"""


def main() -> None:
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium") or ""
    for flag in ["--headless", "--disable-gpu", "--window-size=1400,1100", *OFFLINE_FLAGS.split()]:
        options.add_argument(flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        for url in sys.stdin:
            start = time.perf_counter()
            driver.get(url.strip())
            driver.execute_async_script(AWAIT_RENDER_SCRIPT)
            print(time.perf_counter() - start, flush=True)


if __name__ == "__main__":
    main()
