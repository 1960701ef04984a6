"""`read_table`: the one reader of model files and logs."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from dynaq.core.arrays import Bools, Floats, Ints
from dynaq.core.errors import InputError
from dynaq.tables import labels, numbers, sources
from dynaq.tables.columns import BadCell, Coded, Column, Raw
from dynaq.tables.delimited import DelimitedFile
from dynaq.tables.formats import PARQUET, WORKBOOKS, is_frame
from dynaq.tables.roles import Role, Wanted


def read_table(
    source: Any,
    roles: Iterable[Role],
    columns: Mapping[str, Any] | None = None,
    *,
    sheet: str | None = None,
    decimal: str | None = None,
) -> "Table":
    """The columns of a local file or a frame that play `roles`. Only blank rows are skipped.

    Parameters
    ----------
    columns
        For any role, the name of its column, or a list of names that together form a label.
    sheet
        In a workbook. By default, the one that has the columns.
    decimal
        "." or ",". By default the numbers themselves tell, and any that leave doubt are refused.
    """
    wanted = Wanted(roles, columns)
    if decimal not in (None, ".", ","):
        raise InputError(f"The decimal mark must be '.' or ',', not {decimal!r}.")
    if not is_frame(source) and not isinstance(source, str | os.PathLike):
        raise InputError(f"A table is a file's path or a frame, not a {type(source).__name__}.")
    suffix = None if is_frame(source) else Path(source).suffix.lower()
    if sheet is not None and suffix not in WORKBOOKS:
        raise InputError("Only a workbook has sheets to choose from.")
    try:
        if suffix is None:
            raw = sources.read_frame(source, wanted)
        elif not os.path.isfile(path := Path(os.path.expanduser(source))):
            cause = "it is not a file" if os.path.exists(path) else "there is no such file"
            raise InputError(f"Cannot read {source}: {cause}.")
        elif suffix in WORKBOOKS:
            raw = sources.read_workbook(path, wanted, sheet)
        elif suffix in PARQUET:
            raw = sources.read_parquet(path, wanted)
        else:
            raw = DelimitedFile(path, wanted).read()
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"Cannot read {source if suffix else 'the frame'}: {error}") from error
    return Table(raw, wanted, decimal)


class Table:
    """Columns by role. Reading one refuses its first bad or missing value, with its place.

    Attributes
    ----------
    name
        The file's name.
    header
        Every column name of the source.
    columns
        The names of the columns of each role that was found.
    """

    def __init__(self, raw: Raw, wanted: Wanted, decimal: str | None) -> None:
        self.name, self.header = raw.name, raw.header
        self.columns = {
            role: tuple(raw.header[position] for position in positions)
            for role, positions in raw.positions.items()
        }
        self._raw, self._decimal = raw, decimal
        self._numeric = [role for role in self.columns if wanted.roles[role].numeric]

    def __len__(self) -> int:
        column = next(iter(self._raw.columns.values()))
        return len(column.codes if isinstance(column, Coded) else column)

    def __contains__(self, role: str) -> bool:
        return role in self.columns

    def place(self, row: int) -> str:
        """Where a user finds `row`: its line in a file, or its row counted from 1."""
        return self._raw.place(int(row))

    def error(self, row: int, message: str) -> InputError:
        return InputError(f"{self.place(row)}: {message}")

    def labels(
        self, *roles: str, may_be_blank: Collection[str] = ()
    ) -> tuple[list[Any], list[Ints]]:
        """The labels that `roles` share, and each role's positions among them, -1 where blank.

        Several columns give tuples. A file's labels are integers if all are typed as plain
        integers, and otherwise text as typed. A frame's keep their types.
        """
        if len({len(self.columns[role]) for role in roles}) > 1:
            listed = " and ".join(f"{role} ({', '.join(self.columns[role])})" for role in roles)
            raise InputError(f"{self.name}: {listed} must have the same number of columns.")
        parts = [
            labels.shared_codes(columns, self._raw.typed_by_hand)
            for columns in zip(*map(self._columns, roles), strict=True)
        ]
        for index, role in enumerate(roles):
            blanks = [codes[index] == labels.BLANK for _, codes in parts]
            allowed = np.all(blanks, axis=0) if role in may_be_blank else False
            for name, blank in zip(self.columns[role], blanks, strict=True):
                if blank.any() and (missing := blank > allowed).any():
                    raise self.error(int(missing.argmax()), f"the {name} {numbers.MISSING}.")
        return parts[0] if len(parts) == 1 else labels.combined(parts)

    def numbers(self, role: str, blank: float | None = None) -> Floats:
        """Finite numbers. Blanks are refused unless they are given a value."""
        with self._reading(role) as column:
            return numbers.read_numbers(column, self._mark(role), blank)

    def flags(self, role: str) -> Bools:
        with self._reading(role) as column:
            return numbers.read_flags(column)

    def moments(self, role: str) -> Floats:
        """Numbers to sort by, from numbers or from ISO dates and times."""
        with self._reading(role) as column:
            return numbers.read_moments(column, self._mark(role))

    def _columns(self, role: str) -> list[Column]:
        return [self._raw.columns[position] for position in self._raw.positions[role]]

    def _mark(self, role: str) -> str | None:
        columns = (self._columns(each)[0] for each in {role, *self._numeric})
        return self._decimal or numbers.decimal_mark(columns, self._raw.separator)

    @contextmanager
    def _reading(self, role: str) -> Iterator[Column]:
        try:
            yield self._columns(role)[0]
        except BadCell as bad:
            raise self.error(bad.row, f"the {self.columns[role][0]} {bad.complaint}.") from None
