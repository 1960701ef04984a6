"""A log of decisions, in integer positions."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from dynaq.core.archive import PathLike, replacing
from dynaq.core.arrays import Bools, Floats, Ints
from dynaq.core.errors import unknown
from dynaq.mdp.labels import Label, Labels, TypedLabels
from dynaq.tables import label_text, safe_cell

if TYPE_CHECKING:
    import pandas

#: The next state of a row after which the log stops, without saying where it led.
UNKNOWN = -1

_COLUMNS = "state", "action", "reward", "next_state", "terminated", "begins"


@dataclass(frozen=True, eq=False, repr=False)
class Log:
    """Decisions, episode by episode. Make one with `dq.read_log` or `dq.record`.

    Attributes
    ----------
    states, actions
        The labels, to which the columns `state`, `action` and `next_state` give positions.
    begins
        Which rows begin an episode. One that stops without `terminated` was truncated.
    notes
        What was assumed in reading it.
    """

    states: Labels
    actions: Labels
    state: Ints
    action: Ints
    reward: Floats
    next_state: Ints
    terminated: Bools
    begins: Bools
    name: str = "log"
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.state)

    @cached_property
    def episodes(self) -> int:
        return int(np.count_nonzero(self.begins))

    @property
    def truncated(self) -> Bools:
        return np.append(self.begins[1:], True) & ~self.terminated

    def lengths(self) -> Ints:
        """The number of rows in each episode."""
        return np.diff(np.flatnonzero(self.begins), append=len(self))

    def steps(self) -> Ints:
        """Each row's place in its episode, from 0."""
        return np.arange(len(self)) - np.flatnonzero(self.begins).repeat(self.lengths())

    def select(self, rows: Bools) -> "Log":
        """Only the marked rows. An episode that loses its first row begins at its next."""
        if rows.all():
            return self
        columns: dict[str, Any] = {name: getattr(self, name)[rows] for name in _COLUMNS}
        columns["begins"] = np.diff(self.begins.cumsum()[rows], prepend=0) > 0
        return dataclasses.replace(self, **columns)

    def __add__(self, other: "Log") -> "Log":
        """Both logs, with the episodes of `other` as new ones."""
        states, to_state = _joined(self.states, other.states)
        actions, to_action = _joined(self.actions, other.actions)
        moved = dataclasses.replace(
            other,
            state=to_state[other.state],
            action=to_action[other.action],
            next_state=np.where(other.next_state == UNKNOWN, UNKNOWN, to_state[other.next_state]),
        )
        columns = (np.r_[getattr(self, name), getattr(moved, name)] for name in _COLUMNS)
        name = self.name if other.name == self.name else f"{self.name} + {other.name}"
        notes = tuple(dict.fromkeys(self.notes + other.notes))
        return Log(states, actions, *columns, name=name, notes=notes)  # type: ignore[misc]

    def to_frame(self) -> "pandas.DataFrame":
        """The rows under their labels. Labels that are tuples of one size get a column an item."""
        import pandas

        def spread(labels: list[Label], positions: Ints) -> Any:
            items = labels + [None] * bool(positions.min() == UNKNOWN)
            return pandas.Series(items, dtype=object).infer_objects().array.take(positions)

        return pandas.DataFrame(self._columns(spread))

    def write(self, path: PathLike) -> None:
        """Write a .csv, .tsv or .parquet file that `read_log` reads back with no options."""
        import pyarrow
        from pyarrow import csv, parquet

        suffix = Path(path).suffix.lower()
        if suffix not in (known := (".csv", ".tsv", ".parquet")):
            raise unknown("kind of log file", suffix, known)
        text = label_text if suffix == ".parquet" else safe_cell

        def spread(labels: list[Label], positions: Ints) -> Any:
            if not all(type(label) is int and abs(label) < 2**63 for label in labels):
                labels = [str(text(label)) for label in labels]
            return pyarrow.array(labels).take(pyarrow.array(positions, mask=positions == UNKNOWN))

        table = pyarrow.table(self._columns(spread))
        with replacing(path) as scratch:
            if suffix == ".parquet":
                parquet.write_table(table, scratch)
            else:
                options = csv.WriteOptions(delimiter="," if suffix == ".csv" else "\t")
                csv.write_csv(table, scratch, options)

    def _columns(self, spread: Callable[[list[Label], Ints], Any]) -> dict[str, Any]:
        def labelled(name: str, labels: Labels) -> dict[str, Any]:
            positions = getattr(self, name)
            sizes = {len(label) if isinstance(label, tuple) else 0 for label in labels}
            if len(sizes) > 1 or max(sizes) < 2:
                return {name: spread(list(labels), positions)}
            parts = enumerate(zip(*labels, strict=True), start=1)
            return {f"{name}_{index}": spread(list(part), positions) for index, part in parts}

        return {
            "episode": self.begins.cumsum() - 1,
            "step": self.steps(),
            **labelled("state", self.states),
            **labelled("action", self.actions),
            "reward": self.reward,
            **labelled("next_state", self.states),
            "terminated": self.terminated,
            "truncated": self.truncated,
        }

    def __repr__(self) -> str:
        return f"<{self.name}: {len(self):,} rows, {self.episodes:,} episodes>"


def _joined(ours: Labels, theirs: Labels) -> tuple[Labels, Ints]:
    """`ours` and then the new ones of `theirs`, and where each of `theirs` now is."""
    labels: list[Label] = list(ours)
    ours = TypedLabels(labels)
    positions = np.empty(len(theirs), np.int32)
    for index, label in enumerate(theirs):
        if (position := ours.find(label)) is None:
            position = len(labels)
            labels.append(label)
        positions[index] = position
    return TypedLabels(labels), positions
