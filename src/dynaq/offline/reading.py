"""Reading a log from a table: putting its rows in order, and finding where each one led."""

import dataclasses
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from dynaq.core.arrays import Bools, Floats, Ints
from dynaq.core.errors import InputError, unknown
from dynaq.mdp.labels import TypedLabels
from dynaq.offline.log import UNKNOWN, Log, selected
from dynaq.offline.roles import COST, HOW_OFTEN, ROLES, WHEN, WHO, naming, words
from dynaq.tables import read_table
from dynaq.tables.integers import sorting_order
from dynaq.tables.labels import BLANK

ROW_FIELDS = "state", "action", "reward", "next_state", "terminated"
LARGEST_REWARD = 1e100  # Variances hold the squares of sums of rewards.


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
    A role named "" has no column, and a "cost" is a reward with the other sign.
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
    if not isinstance(columns, Mapping | None):
        raise InputError(f"columns must map roles to column names, not be {columns!r}.")
    named = dict(columns or {})
    if costs := "cost" in named:
        if "reward" in named:
            raise InputError("Name a reward column or a cost column, not both.")
        named["reward"] = named.pop("cost")
    absent = {
        role.name
        for role in ROLES
        if not role.required and isinstance(name := named.get(role.name), str) and not name
    }

    def reader(**more: str) -> _Reader:
        roles = (role for role in ROLES if role.name not in absent)
        given = {role: name for role, name in named.items() if role not in absent} | more
        return _Reader(
            read_table(source, roles, given, sheet=sheet, decimal=decimal), absent, costs
        )

    if not (dates := (first := reader()).dates()):
        return first.log()
    del first
    remedy = f"Say what orders an episode's rows {naming('step', 'they are in order')}."
    if len(dates) > 1:
        raise InputError(f"The columns {', '.join(dates)} all look like times. {remedy}")
    by_date = reader(step=dates[0])
    by_date.notes.append(f"Each episode's rows are put in order of {dates[0]}.")
    return by_date.log(remedy)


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

    def __init__(self, table: Any, absent: set[str], costs: bool) -> None:
        self.table, self.absent, self.costs = table, absent, costs
        self.notes: list[str] = []
        self.order: Ints | slice = slice(None)

    def log(self, remedy_for_order: str = "") -> Log:
        table = self.table
        self.check_runs()
        try:
            begins, gaps = self.sort()
        except InputError as error:
            raise InputError(f"{error} {remedy_for_order}".strip()) from None
        terminated, truncated = self.endings()
        begins[1:] |= (terminated | truncated)[:-1]
        if "next_state" in table:
            labels, codes = table.labels("state", "next_state", may_be_blank=["next_state"])
            state, next_state = (each[self.order] for each in codes)
            actions, (action,) = table.labels("action")
            action, reward = action[self.order], self.rewards()
            if (blank := next_state == BLANK).any():
                if "episode" in table and "terminated" not in table:
                    terminated |= blank & np.append(begins[1:], True) & ~truncated
                self.refuse(blank & ~(terminated | truncated), "the next state is missing.")
            self.check_rows_are_decisions(state, action, next_state)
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
            reward = self.rewards(blank=np.nan)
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
        return selected(dataclasses.replace(log, notes=tuple(self.notes)), decisions)

    def dates(self) -> list[str]:
        """The columns that may order an episode's rows, if only that order gives next states."""
        table = self.table
        if "episode" not in table or "next_state" in table or "step" in table:
            return []
        return [] if "step" in self.absent else self.unread(WHEN)

    def check_runs(self) -> None:
        """Rows of different episodes must not be taken to follow one another."""
        table = self.table
        if "next_state" in table or "episode" in table or "episode" in self.absent:
            return
        ordered = any(role in table for role in ("step", "terminated", "truncated"))
        if suspects := self.unread(WHO if ordered else None):
            raise InputError(
                f"{table.name} has neither a next state nor an episode column that dynaq knows by "
                f"name. If one of {', '.join(suspects[:12])} tells episodes apart, say so "
                f"{naming('episode', 'each row follows the one before')}."
            )

    def check_rows_are_decisions(self, state: Ints, action: Ints, next_state: Ints) -> None:
        table = self.table
        if "episode" in table or "step" in table or not (weights := self.unread(HOW_OFTEN)):
            return
        if len(np.unique(np.c_[state, action, next_state][:10_000], axis=0)) == len(state[:10_000]):
            raise InputError(
                f"{table.name} lists each outcome once, with its {weights[0]}, so it is a model "
                "and not a log, which has a row for each decision. dynaq solve takes a model. If "
                "it is a log, rename that column."
            )

    def rewards(self, blank: float | None = None) -> Floats:
        reward: Floats = self.table.numbers("reward", blank=blank)[self.order]
        lowest, highest = np.fmin.reduce(reward), np.fmax.reduce(reward)
        if max(highest, -lowest) > LARGEST_REWARD:
            self.refuse(abs(reward) > LARGEST_REWARD, f"the reward is beyond ±{LARGEST_REWARD:g}.")
        name = self.table.columns["reward"][0]
        if self.costs:
            self.notes.append(f"Each reward is the negative of {name}.")
            return 0 - reward
        if highest > 0 and COST.fullmatch(words(name)):
            self.notes.append(
                f"The advice makes {name} as HIGH as it can. To make it low, give --column "
                f"cost={name} instead (columns={{'cost': {name!r}}} in Python)."
            )
        return reward

    def sort(self) -> tuple[Bools, Bools]:
        """Order the rows by episode and step. Returns which begin one, and which precede a gap."""
        table, size = self.table, len(self.table)
        begins, gaps = np.zeros(size, bool), np.zeros(size, bool)
        begins[0] = True
        keys = [table.moments("step")] if "step" in table else []
        if "episode" in table:
            keys.append(table.labels("episode")[1][0])
        elif keys and (keys[0][1:] <= keys[0][:-1]).any() and len(np.unique(keys[0])) < size:
            again = np.append(False, keys[0][1:] <= keys[0][:-1])
            if np.mean(keys[0][again] == keys[0].min()) >= 0.8:
                begins |= again  # The steps start again in each episode.
            elif "next_state" not in table:
                self.refuse(
                    again,
                    "the step neither rises nor starts again, so what this row follows is unknown. "
                    f"Name an episode column, or a step {naming('step', 'the rows are in order')}.",
                )
            return begins, gaps
        if keys and not _in_order(keys):
            self.order = sorting_order(keys)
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

    def unread(self, like: re.Pattern[str] | None = None) -> list[str]:
        read = {name for names in self.table.columns.values() for name in names}
        names = (name for name in self.table.header if name and name not in read)
        return [name for name in names if not like or like.fullmatch(words(name))]

    def refuse(self, faulty: Bools, why: str) -> None:
        if faulty.any():
            raise self.table.error(int(np.arange(len(faulty))[self.order][faulty].min()), why)


def _in_order(keys: list[Any]) -> bool:
    """Whether sorting by `keys` would move nothing."""
    rises: Any = np.True_
    for key in keys:
        rises = (key[1:] > key[:-1]) | ((key[1:] == key[:-1]) & rises)
    return bool(rises.all())
