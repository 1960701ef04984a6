"""CSV files that are safe to open in a spreadsheet."""

import csv
import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from dynaq.core.archive import PathLike, replacing

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")
_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")


def label_text(label: Any) -> str:
    """A label as people type it, with no quotes: `(2, a)`."""
    return f"({', '.join(map(label_text, label))})" if isinstance(label, tuple) else str(label)


def write_csv(path: PathLike, header: Iterable[Any], rows: Iterable[Iterable[Any]]) -> None:
    """Write `rows` under `header`, in UTF-8.

    Text that a spreadsheet would run as a formula gets a leading apostrophe. Numbers keep every
    digit, and None is left blank. An older file is replaced only once the new one is whole.
    """
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(safe_cell, header))
        writer.writerows(map(safe_cell, row) for row in rows)


def write_frame(path: PathLike, frame: Any) -> None:
    """As `write_csv`, for a pandas frame of any size. Its index is left out."""
    import pyarrow as pa
    from pyarrow import csv as arrow_csv

    header, columns = [str(safe_cell(name)) for name in frame.columns], []
    texts = list(header)
    for _, column in frame.items():
        if column.dtype.kind in "iufb":
            columns.append(pa.array(column))
        else:
            codes, labels = column.factorize()
            texts += (cells := [str(safe_cell(label)) for label in labels.tolist()])
            columns.append(pa.array(cells, pa.string()).take(pa.array(codes, mask=codes < 0)))
    quoting = "needed" if re.search('[,"\r\n]', "".join(texts)) else "none"
    options = arrow_csv.WriteOptions(quoting_style=quoting, quoting_header=quoting)
    with replacing(path) as scratch:
        arrow_csv.write_csv(pa.table(columns, header), scratch, options)


def safe_cell(value: Any) -> Any:
    """`value` as a CSV writer should get it."""
    if value is None or isinstance(value, int | float | np.number):
        return value
    text = label_text(value)
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
