"""`dynaq figure` as a whole process, once compiled."""

import tempfile

from benchmarks.measure import Row, command

TARGETS = {"8.2": None, "chapter-8": 20, "all": 60}


def measures():
    with tempfile.TemporaryDirectory() as folder:
        command("figure", "all", "--runs", 2, "--out", folder)  # Compiles whatever needs it.
        for name, target in TARGETS.items():
            seconds, gigabytes = command("figure", name, "--out", folder)
            details = f"{gigabytes:.2f} GB at most"
            yield Row(f"`dynaq figure {name}`", seconds, "s", at_most=target, details=details)
