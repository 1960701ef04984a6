"""Noticing a column of times that the order of a log's rows goes against."""

import numpy as np

from dynaq.core.arrays import Ints
from dynaq.core.errors import InputError
from dynaq.tables import Table
from dynaq.tables.integers import sorting_order
from dynaq.tables.roles import naming

REMEDY = f"Say what orders an episode's rows {naming('step', 'they are in order')}."


def check_file_order(table: Table) -> None:
    """Refuse a file whose order says where each row led, if a column may give another order."""
    if "next_state" in table or "step" in table or "step" in table.absent or not table.unread():
        return
    episodes = table.labels("episode")[1][0] if "episode" in table else np.zeros(len(table), int)
    rows = sorting_order([episodes])
    for name in table.unread():
        if _disagrees(table.also("step", name), rows, episodes[rows]):
            raise InputError(
                f"{table.name} has no next state or step column, and its rows are not in order of "
                f"{name}, which may be a time. {REMEDY}"
            )


def _disagrees(table: Table, rows: Ints, episodes: Ints) -> bool:
    """Whether the step falls somewhere, and holds dates, or whole numbers that never repeat."""
    dated, within = table.has_dates("step"), episodes[1:] == episodes[:-1]
    try:
        moments = table.moments("step")[rows]
    except InputError as error:
        if dated:  # Dates that cannot all be read cannot be shown to be in order.
            raise InputError(f"{error} {REMEDY}") from None
        return False
    strides = np.diff(moments)[within]
    if dated or not (strides < 0).any():
        return bool((strides < 0).any())
    if not strides.all() or (moments % 1).any():
        return False
    return bool(np.diff(moments[sorting_order([moments, episodes])])[within].all())
