"""Reading a log from a table: putting its rows in order, and finding where each one led."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from dynaq.core.arrays import Bools, Ints
from dynaq.core.errors import InputError, unknown
from dynaq.mdp.labels import TypedLabels
from dynaq.offline.log import UNKNOWN, Log
from dynaq.tables import Role, read_table
from dynaq.tables.labels import BLANK
from dynaq.tables.roles import ACTION, NEXT_STATE, REWARD, STATE, TERMINATED

EPISODE = Role(
    "episode",
    (
        "episode_id",
        "episode_index",
        "episode_number",
        "ep",
        "eps_id",
        "trajectory",
        "trajectory_id",
        "traj",
    ),
    required=False,
    several=True,
)
STEP = Role(
    "step",
    ("t", "time step", "step id", "step index", "step number", "timestamp"),
    required=False,
)
TRUNCATED = Role("truncated", ("truncation", "trunc", "timeout", "timeouts"), required=False)
ROLES = (
    STATE,
    ACTION._replace(several=True),
    REWARD,
    NEXT_STATE._replace(required=False),
    TERMINATED,
    TRUNCATED,
    EPISODE,
    STEP,
)
ROW_FIELDS = "state", "action", "reward", "next_state", "terminated"


def read_log(
    source: Any,
    *,
    columns: Mapping[str, Any] | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
    **others: Any,
) -> Log:
    """A log from a file, a frame, or a list of (state, action, reward, next_state[, terminated]).

    `columns` names those that have unusual names, as {"reward": "profit", "state": ["x", "y"]}.
    `sheet` picks a workbook's sheet, and `decimal` is "," or "." where the numbers leave it open.
    """
    for option in others:
        raise unknown("option", option, ["columns", "sheet", "decimal"])
    if isinstance(source, Log):
        if columns or sheet is not None or decimal:
            raise InputError("A Log has been read already, so it takes no reading options.")
        return source
    if isinstance(source, list | tuple):
        source = _frame_of(source)
    table = read_table(source, ROLES, columns=columns, sheet=sheet, decimal=decimal)
    return _Reader(table).log()


def _frame_of(rows: Any) -> Any:
    import pandas

    if not rows:
        raise InputError("The log has no rows.")
    for position, row in enumerate(rows, start=1):
        if not isinstance(row, list | tuple) or len(row) not in (4, 5) or len(row) != len(rows[0]):
            raise InputError(
                f"Row {position} is {row!r:.80}, not (state, action, reward, next_state) with a "
                "terminated in all rows or in none."
            )
    return pandas.DataFrame(list(rows), columns=ROW_FIELDS[: len(rows[0])], dtype=object)


class _Reader:
    """Once `order` is known, every column is held in that order, and `error` undoes it."""

    def __init__(self, table: Any) -> None:
        self.table = table
        self.notes: list[str] = []
        self.order: Ints | slice = slice(None)

    def log(self) -> Log:
        table = self.table
        begins, gaps = self.sort()
        terminated, truncated = self.endings()
        begins[1:] |= (terminated | truncated)[:-1]
        if "next_state" in table:
            labels, codes = table.labels("state", "next_state", may_be_blank=["next_state"])
            state, next_state = (each[self.order] for each in codes)
            actions, (action,) = table.labels("action")
            action, reward = action[self.order], table.numbers("reward")[self.order]
            self.refuse(
                (next_state == BLANK) & ~(terminated | truncated), "the next state is missing."
            )
            jumps = (state[1:] != next_state[:-1]) & ~begins[1:]
            if "episode" not in table:
                begins[1:] |= jumps
            elif jumps.any():
                self.notes.append(
                    f"{np.count_nonzero(jumps):,} rows do not start where the row before in their "
                    "episode led. If the rows are out of order, name a step column."
                )
            decisions = np.ones(len(table), bool)
        else:
            labels, (state,) = table.labels("state")
            actions, (action,) = table.labels("action", may_be_blank=["action"])
            state, action = state[self.order], action[self.order]
            reward = table.numbers("reward", blank=np.nan)[self.order]
            next_state, decisions = self.follow(
                state, action, reward, begins, terminated, truncated
            )
            next_state[gaps & ~terminated] = UNKNOWN
        # An ending needs no next state, so one that has none stays where it is.
        np.copyto(next_state, state, where=terminated & (next_state == UNKNOWN))
        if unread := self.unread():
            self.notes.append(f"Columns not read: {', '.join(map(str, unread[:12]))}.")
        columns = state, action, reward, next_state, terminated, begins
        log = Log(TypedLabels(labels), TypedLabels(actions), *columns, table.name)
        return dataclasses.replace(log, notes=tuple(self.notes)).select(decisions)

    def sort(self) -> tuple[Bools, Bools]:
        """Order the rows by episode and step. Returns which begin one, and which precede a gap."""
        table, size = self.table, len(self.table)
        begins, gaps = np.zeros(size, bool), np.zeros(size, bool)
        begins[0] = True
        keys = [table.moments("step")] if "step" in table else []
        if "episode" in table:
            keys.append(table.labels("episode")[1][0])
        elif keys and (keys[0][1:] <= keys[0][:-1]).any() and len(np.unique(keys[0])) < size:
            begins[1:] = keys[0][1:] <= keys[0][:-1]  # The steps start again in each episode.
            return begins, gaps
        if keys and not _in_order(keys):
            self.order = np.lexsort(keys)
            keys = [key[self.order] for key in keys]
        if "episode" in table:
            begins[1:] = keys[-1][1:] != keys[-1][:-1]
        if "step" in table:
            strides = np.where(begins[1:], np.nan, np.diff(keys[0]))
            self.refuse(
                np.append(False, strides == 0),
                "its episode has another row with the same step, so their order is unknown.",
            )
            if np.count_nonzero(strides == 1) >= 0.8 * np.count_nonzero(strides > 0):
                gaps[:-1] = strides > 1  # The steps are counted, so a longer stride skips some.
        return begins, gaps

    def endings(self) -> tuple[Bools, Bools]:
        table = self.table
        terminated, truncated = (
            table.flags(role)[self.order] if role in table else np.zeros(len(table), bool)
            for role in ("terminated", "truncated")
        )
        if truncated.any() and terminated[truncated].all():
            if "done" in (name := table.columns["terminated"][0]).lower():
                self.notes.append(
                    f"{name} is true wherever a row is truncated, so those rows count as truncated."
                )
                terminated = terminated & ~truncated
        return np.array(terminated), truncated

    def follow(
        self, state: Ints, action: Ints, reward: Any, begins: Bools, ended: Bools, truncated: Bools
    ) -> tuple[Ints, Bools]:
        """Each row leads to the state of its episode's next. Also returns the true decisions.

        An episode's last row may hold only its final state. Updates `begins` and `ended`.
        """
        table = self.table
        if not any(role in table for role in ("episode", "step", "terminated", "truncated")):
            if self.unread():
                raise InputError(
                    f"{table.name} has neither a next state nor an episode column that dynaq "
                    f"knows by name. Say which is one, out of: {', '.join(map(str, table.header))}."
                )
            self.notes.append("With no next state or episode column, the rows are one long run.")
        final = (action == BLANK) & np.isnan(reward)
        if "episode" in table or "step" in table:
            begins[1:] &= ~(final[1:] & (ended | truncated)[:-1])
        last = np.append(begins[1:], True)
        final &= last & ~begins
        self.refuse((action == BLANK) & ~final, "the action is missing.")
        self.refuse(np.isnan(reward) & ~final, "the reward is missing.")
        if "terminated" not in table and ("episode" in table or begins[1:].any()):
            ended |= last & ~truncated & ~(final & np.roll(truncated, 1))
            self.notes.append(
                "With no done or next state column, each episode is taken to terminate at its "
                "last row. If some were only cut short, add a done or truncated column."
            )
        if final.any():
            ended[:-1] |= (final & ended)[1:]
            self.notes.append(
                f"{np.count_nonzero(final):,} rows only give an episode's last state."
            )
        return np.where(last, UNKNOWN, np.roll(state, -1)), ~final

    def unread(self) -> list[str]:
        read = {name for names in self.table.columns.values() for name in names}
        return [name for name in self.table.header if name and name not in read]

    def refuse(self, faulty: Bools, why: str) -> None:
        if faulty.any():
            raise self.table.error(int(np.arange(len(faulty))[self.order][faulty].min()), why)


def _in_order(keys: list[Any]) -> bool:
    """Whether `np.lexsort(keys)` would move nothing."""
    rises: Any = np.True_
    for key in keys:
        rises = (key[1:] > key[:-1]) | ((key[1:] == key[:-1]) & rises)
    return bool(rises.all())
