"""Reading an experiment: from a file or a mapping to its problems and its agents' settings."""

import itertools
import math
import os
import tomllib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dynaq.agents.settings import AgentSettings
from dynaq.core.arrays import Ints
from dynaq.core.errors import InputError, nearest, unknown, whole
from dynaq.core.settings import Settings, parse_value
from dynaq.experiments.budget import Budget, budget_for
from dynaq.experiments.checkpoints import run_checkpoints
from dynaq.experiments.columns import CURVE_POINTS
from dynaq.experiments.metrics import METRICS
from dynaq.experiments.scoring import Scorer
from dynaq.problems.catalog import CATALOG
from dynaq.problems.loading import load, read_maze_text

MOST_CELLS = 250_000
MOST_BYTES = 10_000_000
#: These may stand at the top, for all problems, or in one problem's table.
SHARED = ("steps", "episodes", "gamma", "max_episode_steps")
KEYS = ("problem", "problems", "agents", "runs", "seed", "metric", "checkpoints", *SHARED)
#: A problem's options in which a list is one value.
LISTS_OF_STATES = ("start", "terminal")


class Setup(NamedTuple):
    """One problem, with its options and budget."""

    label: str
    scorer: Scorer
    budget: Budget
    checkpoints: Ints | None


class Candidate(NamedTuple):
    """One setting of an agent. `varied` holds its values of the settings that the grid varies."""

    agent: str
    varied: dict[str, Any]
    settings: AgentSettings


class Grid(NamedTuple):
    setups: list[Setup]
    candidates: list[Candidate]
    runs: int
    seed: int
    metric: str | None


def read_file(path: Path) -> tuple[dict[str, Any], str]:
    """An experiment file's tables, and its text."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MOST_BYTES + 1)
        if len(text) > MOST_BYTES:
            raise InputError(f"{path} is longer than the limit of {MOST_BYTES:,} characters.")
        return tomllib.loads(text), text
    except OSError as error:
        raise InputError(f"Cannot read the experiment {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it with the UTF-8 encoding.") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from error


def read_grid(experiment: Mapping[str, Any], folder: Path | None) -> Grid:
    """Check all of an experiment. `folder` is that of its file, if it came from one."""
    for key in experiment:
        if key not in KEYS:
            raise unknown("key", key, KEYS)
    if ("problem" in experiment) == ("problems" in experiment):
        raise InputError('An experiment needs either problem = "..." or [[problems]] tables.')
    runs = whole("runs", experiment.get("runs", 30), 1)
    seed = whole("seed", experiment.get("seed", 0))
    metric = experiment.get("metric")
    if metric is not None and metric not in list(METRICS):
        raise unknown("metric", metric, METRICS)

    given = experiment.get("problem", experiment.get("problems"))
    problems = [_with_shared(table, experiment) for table in _tables(given, "problems")]
    agents = _tables(experiment.get("agents", []), "agents")
    cells = sum(_count(_axes(table, LISTS_OF_STATES)) for table, _ in problems)
    cells *= sum(_count(_axes(table)) for table in agents)
    if cells > MOST_CELLS:
        raise InputError(f"The grid has {cells:,} cells, and the limit is {MOST_CELLS:,}.")

    candidates = _candidates(agents)
    setups = [setup for table, shown in problems for setup in _setups(table, shown, folder)]
    if metric is None and all(_predicts(each.settings, setups[0]) for each in candidates):
        metric = "value_error"
    needed = metric is not None and METRICS[metric].needs_checkpoints
    checkpoints = experiment.get("checkpoints")
    for position, (setup, label) in enumerate(
        zip(setups, _distinct([setup.label for setup in setups]), strict=True)
    ):
        count = min(10, setup.budget.size) if needed and checkpoints is None else checkpoints
        with _within(f"problem {label}"):
            times = run_checkpoints(count, setup.budget)
        setups[position] = setup._replace(label=label, checkpoints=times)
    return Grid(setups, candidates, runs, seed, metric)


def described(values: Mapping[str, Any]) -> str:
    return " ".join(f"{key}={value}" for key, value in values.items())


def _predicts(settings: AgentSettings, setup: Setup) -> bool:
    problem = setup.scorer.problem
    try:
        return bool(setup.scorer.mdps) and (
            settings.resolved(problem).predicted_policy(problem) is not None
        )
    except InputError:
        return False


def _is_grid(value: Any) -> bool:
    return isinstance(value, list | range) or (isinstance(value, np.ndarray) and value.ndim == 1)


def _tables(given: Any, kind: str) -> list[dict[str, Any]]:
    items = given if isinstance(given, list | tuple) else [given]
    if not items:
        raise InputError(f"The experiment has no {kind}. Add a table [[{kind}]] with a name.")
    tables = [dict(item) if isinstance(item, Mapping) else {"name": item} for item in items]
    for position, table in enumerate(tables, start=1):
        if "name" not in table:
            slip = next((f" It has {key!r}." for key in table if nearest(key, ["name"])), "")
            raise InputError(f"Table {position} of the {kind} needs a 'name'.{slip}")
        if not isinstance(table.get("label", ""), str):
            raise InputError(f"label must be text, not {table['label']!r}.")
    return tables


def _with_shared(
    table: dict[str, Any], experiment: Mapping[str, Any]
) -> tuple[dict[str, Any], list[str]]:
    """A problem's table filled in from the top, and the keys that its label shows."""
    own_budget = {"steps", "episodes"} & table.keys()
    shared = {key: experiment[key] for key in SHARED[2 * bool(own_budget) :] if key in experiment}
    fixed = () if "label" in table else table.keys() - {"name", *SHARED[:3]}
    return shared | table, [key for key in table if key in fixed]


def _axes(table: Mapping[str, Any], single: tuple[str, ...] = ()) -> dict[str, Any]:
    """Each list in a table or in its nested settings, under its dotted name."""
    axes = {}
    for key, value in table.items():
        if _is_grid(value) and key not in single:
            if not len(value):
                raise InputError(f"{key} is an empty list, so the grid is empty.")
            axes[key] = value.tolist() if isinstance(value, np.ndarray) else value
        elif _has_axes(key, value):
            axes |= {f"{key}.{name}": axis for name, axis in _axes(value).items()}
    return axes


def _has_axes(key: str, value: Any) -> bool:
    return _is_nested(value) or (key == "constants" and isinstance(value, Mapping))


def _is_nested(value: Any) -> bool:
    return isinstance(value, Mapping) and "name" in value


def _count(axes: dict[str, Any]) -> int:
    return math.prod(map(len, axes.values()))


def _points(
    table: Mapping[str, Any], single: tuple[str, ...] = ()
) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    """Each table that the lists stand for, with its values of the lists that offer a choice."""
    axes = {key: _choices(values) for key, values in _axes(table, single).items()}
    for point in itertools.product(*axes.values()):
        shown = dict(zip(axes, point, strict=True))
        chosen = {key: axes[key][text] for key, text in shown.items()}
        yield _filled(table, chosen), {key: shown[key] for key in axes if len(axes[key]) > 1}


def _choices(values: Iterable[Any]) -> dict[Any, Any]:
    """Each distinct value of a list, under the way that it is shown."""
    choices: dict[Any, Any] = {}
    for value in values:
        shown = _shown(value)
        if shown in choices and not isinstance(value, int | float | str | np.generic):
            shown = f"{shown} ({len(choices) + 1})"
        choices.setdefault(shown, value)
    return choices


def _filled(table: Mapping[str, Any], chosen: dict[str, Any], path: str = "") -> dict[str, Any]:
    return {
        key: chosen.get(
            f"{path}{key}",
            _filled(value, chosen, f"{path}{key}.") if _has_axes(key, value) else value,
        )
        for key, value in table.items()
    }


@contextmanager
def _within(place: str, table: Mapping[str, Any] | None = None) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        hints = [
            f" {key} belongs above the first table." if key in KEYS else nearest(key, _TABLE_KEYS)
            for key in table or {}
            if key not in _TABLE_KEYS[:2] and repr(key) in str(error)
        ]
        hint = (
            "" if "Did you mean" in str(error) and "belongs" not in str(hints) else "".join(hints)
        )
        raise InputError(f"In {place}: {error}{hint}") from None


_TABLE_KEYS = ("name", "label", *SHARED)


def _candidates(tables: list[dict[str, Any]]) -> list[Candidate]:
    groups: list[tuple[str | None, list[tuple[dict[str, Any], AgentSettings]]]] = []
    for table in tables:
        label, names = table.pop("label", None), _axes(table).get("name", [table["name"]])
        for name in names:
            with _within(f"agent {label or getattr(name, 'name', name)}", table):
                base = AgentSettings.named(name) if isinstance(name, str) else name
                points = _points(table | {"name": base})
                members = [(varied, _settings(point)) for point, varied in points]
            both = f"{label} {members[0][1].name}" if label and len(names) > 1 else label
            groups.append((both, members))
    labels = [label or _label(members, [other for _, other in groups]) for label, members in groups]
    return [
        Candidate(label, varied, settings)
        for label, (_, members) in zip(_distinct(labels), groups, strict=True)
        for varied, settings in members
    ]


def _settings(table: Mapping[str, Any], kind: type[Settings] = AgentSettings) -> Any:
    fields = {key: _value(value) for key, value in table.items() if key != "name"}
    base = table["name"]
    if isinstance(base, kind):
        own = {name: getattr(base, name) for name in base.field_names()}
        return type(base).made(**own | fields) if fields else base
    if isinstance(base, str):
        base = kind.named(base)
    if not (isinstance(base, type) and issubclass(base, kind)):
        raise InputError(f"name must be a name such as 'dyna-q', or settings, not {base!r}.")
    return base.made(**fields)


def _value(value: Any) -> Any:
    if _is_nested(value):
        return _settings(value, Settings)
    return parse_value(value) if isinstance(value, str) and "(" in value else value


def _shown(value: Any) -> Any:
    """A number, or text that is the same in every process."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, int | float | str):
        return value
    if isinstance(value, Mapping):
        value = f"{{{described(value)}}}"
    return getattr(value, "__name__", None) or " ".join(str(value).split())


def _label(members: list[Any], groups: list[list[Any]]) -> str:
    """An agent's name, with the fixed settings that tell it from its namesakes."""
    varied, own = members[0]
    varying = {name.partition(".")[0] for name in varied}
    others = [group[0][1] for group in groups if type(group[0][1]) is type(own)]
    differing = {
        name: _shown(getattr(own, name))
        for name in own.field_names()
        if name not in varying
        and getattr(own, name) is not None
        and any(getattr(other, name) != getattr(own, name) for other in others)
    }
    return f"{own.name} {described(differing)}".rstrip()


def _distinct(labels: list[str]) -> list[str]:
    used: Counter[str] = Counter()
    distinct = []
    for label in labels:
        name = label
        while used[name]:
            used[label] += 1
            name = f"{label} ({used[label]})"
        used[name] += 1
        distinct.append(name)
    return distinct


def _setups(table: dict[str, Any], fixed: list[str], folder: Path | None) -> Iterator[Setup]:
    for options, varied in _points(table, LISTS_OF_STATES):
        source, label = options.pop("name"), options.pop("label", None)
        shown = {
            key: _shown(options[key]) for key in fixed if not isinstance(options[key], Mapping)
        }
        shown |= {key: value for key, value in varied.items() if label or key != "name"}
        steps, episodes = options.pop("steps", None), options.pop("episodes", None)
        with _within(f"problem {label or getattr(source, 'name', source)}", options):
            if folder is not None:
                source, options = _beside(folder, source, options)
            problem = load(source, **options)
            budget = budget_for(problem, steps, episodes)._replace(most_points=CURVE_POINTS)
        label = f"{label or problem.name} {described(shown)}".rstrip()
        yield Setup(label, Scorer(problem), budget, None)


def _beside(folder: Path, source: Any, options: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """A file's problem, with its paths taken from the file's folder."""
    if not isinstance(source, str):
        raise InputError(f"name must be a built-in name, a file or a Gymnasium id, not {source!r}.")
    if source not in CATALOG and (os.path.exists(folder / source) or os.path.exists(source)):
        source = folder / source
    if "changes" in options:
        changes = options["changes"]
        if not isinstance(changes, Mapping) or {*map(type, changes.values())} != {str}:
            raise InputError(f'changes is a table such as {{1000 = "later.txt"}}, not {changes!r}.')
        options["changes"] = {
            parse_value(k): read_maze_text(folder / v) for k, v in changes.items()
        }
    return source, options
