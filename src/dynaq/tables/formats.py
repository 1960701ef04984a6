"""Telling the kinds of table apart, without importing their readers."""

from os import PathLike
from pathlib import Path
from typing import Any

PARQUET = (".parquet", ".pq")
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".gz", ".bz2", ".zst", *PARQUET, *WORKBOOKS)
SEPARATORS = ",;\t|"


def is_workbook(source: Any) -> bool:
    return isinstance(source, str | PathLike) and Path(source).suffix.lower() in WORKBOOKS


def by_label(given: Any, kinds: str | None = None) -> Any:
    """A pandas Series as a dict, if it holds one of NumPy's `kinds`. All else is kept."""
    is_series = hasattr(type(given), "iloc") and given.ndim == 1
    return given.to_dict() if is_series and (not kinds or given.dtype.kind in kinds) else given


def is_frame(source: Any) -> bool:
    """Whether `source` is a pandas, Polars or Arrow table."""
    kind = type(source)
    return hasattr(kind, "columns") and (
        hasattr(kind, "__arrow_c_stream__") or hasattr(kind, "collect")
    )
