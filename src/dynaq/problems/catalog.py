"""The built-in problems by name. Listing them imports nothing heavy."""

import importlib
from pathlib import Path
from typing import Any, NamedTuple


class Entry(NamedTuple):
    factory: str  # "module:function" within dynaq.problems
    description: str
    players: int = 1


CATALOG = {
    "dyna-maze": Entry("dyna_mazes:dyna_maze", "The 6 x 9 maze of Figure 8.2"),
    "blocking-maze": Entry(
        "dyna_mazes:blocking_maze", "The gap moves after 1000 steps (Figure 8.4)"
    ),
    "shortcut-maze": Entry("dyna_mazes:shortcut_maze", "A gap opens after 3000 steps (Figure 8.5)"),
}


for _path in sorted(Path(__file__).parent.glob("catalog_*.py")):
    _entries = importlib.import_module(f"dynaq.problems.{_path.stem}").ENTRIES
    CATALOG |= {name: Entry(*entry) for name, entry in _entries.items()}


def gymnasium_id(name: str) -> str:
    return f"dynaq/{name.title().replace('-', '')}-v0"


def register_envs(gymnasium: Any) -> None:
    """Make each single-agent problem a Gymnasium env."""
    for name, entry in CATALOG.items():
        if entry.players == 1:
            gymnasium.register(
                gymnasium_id(name),
                "dynaq.problems.gymnasium_env:ProblemEnv",
                kwargs={"problem": name},
            )
