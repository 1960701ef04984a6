"""The lab as a user meets it: the command, and its page in headless Chromium."""

import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

from benchmarks.measure import Row

SECONDS = 3
IDLE = "body[aria-busy=false]"
#: The milliseconds from each click until the browser has drawn the answer.
CLICKS = """async button => {
  const times = [];
  for (let click = 0; click < 30; click++) {
    const began = performance.now();
    byId(button).click();
    do await new Promise(requestAnimationFrame); while (busy);
    await new Promise(resolve => setTimeout(resolve));
    times.push(performance.now() - began);
  }
  return times;
}"""
#: The screen refreshes that showed a new step, and the steps that were made.
PLAY = """async ([speed, seconds]) => {
  const seen = new Set(), first = frame.step, end = performance.now() + 1000 * seconds;
  setSpeed(SPEEDS.indexOf(speed));
  play(true);
  while (await new Promise(requestAnimationFrame) < end) seen.add(frame.step);
  play(false);
  return [seen.size - 1, frame.step - first];
}"""


@contextmanager
def lab(browser, *arguments):
    """The page, and the seconds from starting the command to its first frame."""
    page = browser.new_page(viewport={"width": 1440, "height": 900})
    page.set_default_timeout(120_000)
    command = [sys.executable, "-m", "dynaq", "lab", *arguments, "--port", "0", "--no-browser"]
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            page.goto(process.stdout.readline().decode())
            page.wait_for_function("() => document.body.dataset.step")
            yield page, time.perf_counter() - began
        finally:
            page.close()
            process.send_signal(signal.SIGTERM)


def large_maze(folder, side=50):
    grid = np.where(np.random.default_rng(0).random((side, side)) < 0.15, "#", ".")
    grid[:2, :2] = grid[-2:, -2:] = "."
    grid[0, 0], grid[-1, -1] = "S", "G"
    (path := Path(folder, "large.txt")).write_text("\n".join(map("".join, grid)))
    return str(path)


def using(page, name):
    page.evaluate("go(100000)")
    page.wait_for_selector(IDLE)
    for button, job in (("step", "a real move"), ("plan", "a planning update"), ("back", "back")):
        times = page.evaluate(CLICKS, button)
        details = f"slowest of {len(times)}: {max(times):.0f} ms"
        yield Row(f"{name}: {job}", statistics.median(times), "ms", at_most=50, details=details)
    for speed in (1000, 100_000):
        frames, steps = (each / SECONDS for each in page.evaluate(PLAY, [speed, SECONDS]))
        page.wait_for_selector(IDLE)
        job, details = f"{name}: playing at {speed:,}", f"{steps:,.0f} steps a second"
        yield Row(job, frames, "frames a second", at_least=24, details=details)


def measures():
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        with lab(browser) as (page, _):  # Compiles.
            page.evaluate("go(2)")
            page.wait_for_selector(IDLE)
        with lab(browser) as (page, seconds):
            yield Row("From the command to the first frame", seconds, "s", at_most=3)
            began = time.perf_counter()
            page.evaluate("go(1)")
            page.wait_for_function("() => !busy")
            yield Row("The first move", 1000 * (time.perf_counter() - began), "ms")
            yield from using(page, "6 x 9")
        with lab(browser, large_maze(folder)) as (page, _):
            yield from using(page, "50 x 50")
