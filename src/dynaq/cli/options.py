"""The options that commands share, and turning their text into problems and settings."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from typer import Argument, Option

from dynaq.core.errors import InputError, unknown
from dynaq.core.settings import Settings, parse_value

if TYPE_CHECKING:
    from dynaq.mdp.problem import Problem

Kind = TypeVar("Kind", bound=Settings)

Source = Annotated[
    str, Argument(metavar="PROBLEM", help="A built-in name, a Gymnasium id or a file.")
]
Gamma = Annotated[float | None, Option(help="The discount. A table of outcomes needs one.")]
Slip = Annotated[float | None, Option(help="In a maze, the chance of moving sideways.")]
Changes = Annotated[
    list[str] | None,
    Option("--change", metavar="STEP=FILE", help="In a maze, the layout after so many steps."),
]
ProblemOptions = Annotated[
    list[str] | None,
    Option("--with", metavar="KEY=VALUE", help="An option of the problem: is_slippery=false."),
]
Start = Annotated[
    list[str] | None,
    Option("--start", metavar="STATE", help="A start state. Repeat it for equally likely ones."),
]
Terminal = Annotated[
    list[str] | None,
    Option("--terminal", metavar="STATE", help="In a table, a terminal state. May be repeated."),
]
Columns = Annotated[
    list[str] | None,
    Option(
        "--column",
        metavar="ROLE=NAME",
        help="In a table, the column for a role: reward=profit, or state=x,y for several.",
    ),
]
Sheet = Annotated[str | None, Option(metavar="NAME", help="In a workbook, the sheet to read.")]
Decimal = Annotated[
    str | None, Option(metavar="MARK", help="In a table, the decimal mark: '.' or ','.")
]
Seed = Annotated[int, Option(help="The same seed gives the same results.")]
Workers = Annotated[int | None, Option(help="Threads to use.  [default: all cores]")]
Out = Annotated[Path | None, Option(metavar="DIR", help="Write files into this folder.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON instead of a table.")]


def load_problem(
    source: str,
    options: list[str] | None,
    changes: list[str] | None = None,
    *,
    columns: list[str] | None = None,
    **given: Any,
) -> "Problem":
    from dynaq.problems.loading import load, read_maze_text

    if columns:
        given["columns"] = split_pairs(columns, "--column")
    if changes:
        files = {parse_value(step): file for step, file in split_pairs(changes, "--change").items()}
        given["changes"] = {step: read_maze_text(file) for step, file in files.items()}
    return load(source, **parse_pairs(options, "--with") | without_none(given))


def without_none(values: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}


def split_pairs(pairs: list[str] | None, option: str) -> dict[str, str]:
    found = {}
    for pair in pairs or []:
        key, equals, value = pair.partition("=")
        if not equals:
            raise InputError(f"{option} takes two parts joined by '=', not {pair!r}.")
        if key.strip() in found:
            raise InputError(f"{option} gives {key.strip()} twice.")
        found[key.strip()] = value
    return found


def parse_pairs(pairs: list[str] | None, option: str) -> dict[str, Any]:
    found = split_pairs(pairs, option).items()
    return {key.replace("-", "_"): parse_value(value) for key, value in found}


def parse_settings(kind: type[Kind], specs: list[str], shared: dict[str, Any]) -> list[Kind]:
    """Settings from `name` or `name:key=value,key=value`. `shared` goes to all that take it."""
    parsed = []
    for spec in specs:
        name, _, own = spec.partition(":")
        parsed.append((kind.named(name), parse_pairs(_split_outside_brackets(own), name)))
    known = list(dict.fromkeys(key for chosen, _ in parsed for key in chosen.field_names()))
    for key in shared:
        if key not in known:
            raise unknown("setting", key, known)
    return [
        chosen(**{key: value for key, value in shared.items() if key in chosen.field_names()} | own)
        for chosen, own in parsed
    ]


def _split_outside_brackets(text: str) -> list[str]:
    items: list[str] = []
    for piece in text.split(",") if text else []:
        if items and sum(map(items[-1].count, "([")) > sum(map(items[-1].count, ")]")):
            items[-1] += f",{piece}"
        else:
            items.append(piece)
    return items


def make_folder(folder: Path | None) -> None:
    """Called before the work, so that a bad path loses none of it."""
    import tempfile

    if folder is not None:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            raise InputError(f"Cannot write into the folder {folder}: {error.strerror}.") from error
