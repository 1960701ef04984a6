"""Timing, peak memory, and a row of the report."""

import os
import statistics
import subprocess
import sys
import time
from typing import NamedTuple


class Row(NamedTuple):
    job: str
    value: float
    unit: str
    at_least: float | None = None
    at_most: float | None = None
    details: str = ""

    def __str__(self):
        target, met = "", ""
        if self.at_least is not None:
            target, met = f"≥ {self.at_least:g}", "yes" if self.value >= self.at_least else "NO"
        if self.at_most is not None:
            target, met = f"≤ {self.at_most:g}", "yes" if self.value <= self.at_most else "NO"
        return f"| {self.job} | {self.value:.3g} {self.unit} | {target} | {met} | {self.details} |"


def timed(job, repeats=5):
    """The median seconds of `job()` after one call to warm up, and what it returned."""
    result, seconds = job(), []
    for _ in range(repeats):
        began = time.perf_counter()
        result = job()
        seconds.append(time.perf_counter() - began)
    return statistics.median(seconds), result


def process(*arguments, **environment):
    """The seconds and peak gigabytes of a whole Python process."""
    # A child's peak starts from its parent's size, so a small parent stands in between.
    launcher = (
        "import resource, subprocess, sys, time; began = time.perf_counter(); "
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL); "
        "print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-c", launcher, sys.executable, *map(str, arguments)]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    seconds, peak = map(float, done.stdout.split())
    return seconds, peak / (1e9 if sys.platform == "darwin" else 1e9 / 1024)


def command(*arguments, **environment):
    """The seconds and peak gigabytes of a dynaq command."""
    return process("-m", "dynaq", *arguments, **environment)
