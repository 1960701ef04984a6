"""Runs the named suites, or all: each `bench_*.py` whose `measures()` yields rows."""

import importlib
import sys
from pathlib import Path

SUITES = [
    path.stem.removeprefix("bench_") for path in sorted(Path(__file__).parent.glob("bench_*.py"))
]

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(SUITES):
        sys.exit(f"No suite is named {', '.join(unknown)}. Choose from: {', '.join(SUITES)}.")
    for suite in sys.argv[1:] or SUITES:
        print(f"\n## {suite}\n\n| job | measured | target | met | details |\n{'| --- ' * 5}|")
        for row in importlib.import_module(f"benchmarks.bench_{suite}").measures():
            print(row, flush=True)
