import csv

import numpy as np
import pandas as pd
import pytest

import dynaq as dq
from dynaq.tables import write_frame


def test_formulas_stay_text_and_numbers_stay_numbers(tmp_path):
    cells = {
        "=A1": "'=A1",
        " @SUM(1)": "' @SUM(1)",
        "-1+A1": "'-1+A1",
        "+x": "'+x",
        "-3": "-3",
        -0.1: "-0.1",
        np.float64(-1e-300): "-1e-300",
        -np.inf: "'-inf",
        None: "",
        (1, "a"): "(1, a)",
        'é,"\n': 'é,"\n',
    }
    write_frame(tmp_path / "t.csv", pd.DataFrame({"=name": list(cells), "n": 1}))
    with (tmp_path / "t.csv").open(newline="", encoding="utf-8") as file:
        assert list(csv.reader(file)) == [
            ["'=name", "n"],
            *([cell, "1"] for cell in cells.values()),
        ]


def test_a_failed_write_keeps_the_old_file(tmp_path, monkeypatch):
    write_frame(tmp_path / "t.csv", pd.DataFrame({"x": [1]}))

    def fill_the_disk(table, path, options):
        path.write_text("x")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("pyarrow.csv.write_csv", fill_the_disk)
    with pytest.raises(dq.InputError, match="No space left"):
        write_frame(tmp_path / "t.csv", pd.DataFrame({"x": [2]}))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["x\n1\n"]


@pytest.mark.parametrize("kind", [object, "category"])
def test_columns_of_labels_and_of_numbers(tmp_path, kind):
    labels = pd.Series(["=A1", (1, "a"), None, -3], dtype=object).astype(kind)
    frame = pd.DataFrame({"=name": labels, "value": [0.1, np.nan, -np.inf, 1 / 3]})
    write_frame(path := tmp_path / "t.csv", frame)
    assert list(csv.reader(path.read_text().splitlines())) == [
        ["'=name", "value"], ["'=A1", "0.1"], ["(1, a)", ""], ["", "-inf"], ["-3", str(1 / 3)]
    ]  # fmt: skip
    write_frame(path, frame[:1])
    assert path.read_text() == "'=name,value\n'=A1,0.1\n"
