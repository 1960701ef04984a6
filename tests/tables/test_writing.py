import csv

import numpy as np
import pandas as pd
import pytest

from dynaq.tables import write_csv, write_frame


def test_formulas_stay_text_and_numbers_stay_numbers(tmp_path):
    cells = {
        "=A1": "'=A1",
        " @SUM(1)": "' @SUM(1)",
        "-1+A1": "'-1+A1",
        "+x": "'+x",
        "-3": "-3",
        -0.1: "-0.1",
        np.float64(-1e-300): "-1e-300",
        None: "",
        (1, "a"): "(1, a)",
        'é,"\n': 'é,"\n',
    }
    write_csv(tmp_path / "t.csv", ["=name"], [cells])
    with (tmp_path / "t.csv").open(newline="", encoding="utf-8") as file:
        assert list(csv.reader(file)) == [["'=name"], list(cells.values())]


def test_a_failed_write_keeps_the_old_file(tmp_path):
    write_csv(tmp_path / "t.csv", ["x"], [[1]])
    with pytest.raises(ZeroDivisionError):
        write_csv(tmp_path / "t.csv", ["x"], ([1 / x] for x in (1, 0)))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["x\n1\n"]


@pytest.mark.parametrize("kind", [object, "category"])
def test_a_frame_is_written_by_the_same_rules(tmp_path, kind):
    labels = pd.Series(["=A1", (1, "a"), None, -3], dtype=object).astype(kind)
    frame = pd.DataFrame({"=name": labels, "value": [0.1, np.nan, -np.inf, 1 / 3]})
    write_frame(path := tmp_path / "t.csv", frame)
    assert list(csv.reader(path.read_text().splitlines())) == [
        ["'=name", "value"], ["'=A1", "0.1"], ["(1, a)", ""], ["", "-inf"], ["-3", str(1 / 3)]
    ]  # fmt: skip
    write_frame(path, frame[:1])
    assert path.read_text() == "'=name,value\n'=A1,0.1\n"
