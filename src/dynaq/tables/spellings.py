"""Labels that are one number written in two ways, as a spreadsheet turns 001 into 1."""

import re
from collections.abc import Collection, Hashable
from decimal import Decimal
from typing import Any

import numpy as np

from dynaq.core.arrays import Ints
from dynaq.tables.codes import BLANK, Labelled

_NUMERAL = re.compile(r"[+-]?[0-9]+([.,][0-9]+)?")


def as_number(label: Any) -> Hashable:
    """The number that `label` spells, or else `label` itself."""
    if isinstance(label, tuple):
        return tuple(map(as_number, label))
    text = str(label)
    return Decimal(text.replace(",", ".")) if _NUMERAL.fullmatch(text) else label


def respelled(ours: Collection[Any], theirs: Collection[Any]) -> dict[Any, Any]:
    """Our label for each of theirs that is the same number, if either is as a spreadsheet has it.

    Where one source tells 1.1 from 1.10, spelling matters, and nothing is matched.
    """
    mine, other = ({as_number(label): label for label in labels} for labels in (ours, theirs))
    if len(mine) < len(ours) or len(other) < len(theirs):
        return {}
    both = ((other[key], mine[key]) for key in mine.keys() & other.keys())
    return dict(pair for pair in both if any(map(_is_shortest, pair)))


def _is_shortest(label: Any) -> bool:
    if isinstance(label, tuple):
        return all(map(_is_shortest, label))
    number = as_number(label)
    return not isinstance(number, Decimal) or str(label) == f"{number.normalize():f}"


def unified(labelled: Labelled, sizes: Collection[int]) -> Labelled:
    """The labels of sources with `sizes` rows, with each number in the first source's spelling."""
    labels, columns = labelled
    if len(sizes) == 1 or all(type(label) is int for label in labels):
        return labelled
    if len(set(map(as_number, labels))) == len(labels):
        return labelled
    positions: dict[Any, int] = {}
    merged: list[list[Ints]] = []
    for parts in zip(*(np.split(each, np.cumsum([*sizes])[:-1]) for each in columns), strict=True):
        used = [code for code in np.unique(np.concatenate(parts)).tolist() if code != BLANK]
        theirs = [labels[code] for code in used]
        ours = respelled(positions, theirs)
        recoded = np.full(len(labels) + 1, BLANK, np.int32)  # BLANK picks the last.
        recoded[used] = [positions.setdefault(ours.get(x, x), len(positions)) for x in theirs]
        merged.append([recoded[part] for part in parts])
    return list(positions), [np.concatenate(parts) for parts in zip(*merged, strict=True)]
