"""Runs the named suites, or all, each in its own process. A suite is a file `bench_NAME.py`.

Its `measures()` yields rows, and so do its slow `studies()`, if it has any. The suite `features`
has a report and options of its own: see `python -m benchmarks features --help`.
"""

import argparse
import importlib
import multiprocessing
import sys
import time
from pathlib import Path

from benchmarks.measure import report

SUITES = [
    path.stem.removeprefix("bench_") for path in sorted(Path(__file__).parent.glob("bench_*.py"))
]


def main():
    if sys.argv[1:2] == ["features"]:
        return importlib.import_module("benchmarks.bench_features").main(sys.argv[2:])
    parser = argparse.ArgumentParser("python run.py bench", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=", ".join(SUITES))
    parser.add_argument("--studies", action="store_true", help="run the slow studies too")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"No suite is named {', '.join(unknown)}. Choose from: {', '.join(SUITES)}.")

    failed = []
    for suite in options.suites or SUITES:
        began = time.perf_counter()
        child = multiprocessing.get_context("spawn").Process(
            target=report, args=(suite, options.studies)
        )
        child.start()
        child.join()
        outcome = "FAILED after" if child.exitcode else "took"
        print(f"\nThe suite `{suite}` {outcome} {time.perf_counter() - began:.0f} s.\n", flush=True)
        failed += [suite] * bool(child.exitcode)
    return f"Failed: {', '.join(failed)}." if failed else 0


if __name__ == "__main__":
    sys.exit(main())
