"""Loading large model files."""

import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv, parquet

from benchmarks.measure import Row, process

STATES, ACTIONS, BRANCHING = 100_000, 10, 10

#: What a user would otherwise write. It checks nothing.
BY_HAND = """
import sys, numpy as np, pandas as pd, scipy.sparse
f = pd.read_csv(sys.argv[1], sep=sys.argv[2], decimal=sys.argv[3])
codes, states = pd.factorize(pd.concat([f.state, f.next_state]))
action, actions = pd.factorize(f.action)
pair = codes[: len(f)] * len(actions) + action
P = scipy.sparse.csr_array((f.probability, (pair, codes[len(f) :])))
R = np.bincount(pair, f.probability * f.reward)
"""
OURS = "import sys, dynaq; dynaq.load(sys.argv[1], gamma=0.9)"


def outcomes(states=STATES):
    rng = np.random.default_rng(0)
    pair = np.arange(states * ACTIONS).repeat(BRANCHING)
    return pa.table(
        {
            "state": pair // ACTIONS,
            "action": pair % ACTIONS,
            "next_state": rng.integers(states, size=len(pair)),
            "probability": rng.dirichlet(np.ones(BRANCHING), states * ACTIONS).ravel(),
            "reward": rng.normal(size=len(pair)).round(2),
        }
    )


def as_exported(table):
    """Text labels, decimal commas, and rows in no order."""
    text = {name: table[name].cast(pa.string()) for name in table.column_names}
    for name in ("state", "action", "next_state"):
        text[name] = pc.binary_join_element_wise("id", text[name], "-")
    for name in ("probability", "reward"):
        text[name] = pc.replace_substring(text[name], ".", ",")
    return pa.table(text).take(np.random.default_rng(1).permutation(len(table)))


def file_rows(job, path, *dialect):
    seconds, peak = process("-c", OURS, path)
    details = f"{path.stat().st_size / 1e6:.0f} MB, peak {peak:.2g} GB"
    if dialect:
        theirs, their_peak = process("-c", BY_HAND, path, *dialect)
        details += f"; pandas and SciPy take {theirs:.3g} s and {their_peak:.2g} GB"
    path.unlink()
    return Row(f"10M outcomes, {job}", seconds, "s", at_most=10, details=details)


def measures():
    table = outcomes()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.csv"
        csv.write_csv(table, path)
        yield file_rows("CSV", path, ",", ".")
        dialect = csv.WriteOptions(delimiter=";", quoting_style="none")
        csv.write_csv(as_exported(table), path, dialect)
        yield file_rows("shuffled CSV with text labels and decimal commas", path, ";", ",")
        parquet.write_table(table, path := path.with_suffix(".parquet"))
        yield file_rows("Parquet", path)
