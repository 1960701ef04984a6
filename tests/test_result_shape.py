"""Every job's result offers the same ways out."""

import json

import pandas as pd
import pytest
from matplotlib.figure import Figure

import dynaq as dq

JOBS = {
    "solve": lambda: dq.solve("dyna-maze"),
    "evaluate": lambda: dq.evaluate("dyna-maze", "random"),
    "learn": lambda: dq.learn("dyna-maze", dq.QLearning(), steps=100, runs=2),
    "plan": lambda: dq.plan("dyna-maze"),
    "search": lambda: dq.search("dyna-maze", dq.MCTS(simulations=50)),
    "sweep": lambda: dq.sweep("dyna-maze", "q-learning", steps=100, runs=2),
    "fit": lambda: dq.fit(dq.record("dyna-maze", episodes=10), gamma=0.95),
}


@pytest.mark.parametrize("job", JOBS)
def test_a_result_has_a_table_a_summary_a_picture_and_files(job, tmp_path):
    result = JOBS[job]()
    frame = result.to_frame()
    result.to_csv(tmp_path / "table.csv")
    read = pd.read_csv(tmp_path / "table.csv")
    numbers = frame.select_dtypes("number")
    pd.testing.assert_frame_equal(read[numbers.columns], numbers, check_dtype=False)
    assert json.loads(json.dumps(result.to_dict()))
    assert isinstance(result.plot(), Figure)
    written = result.write(tmp_path / "out")
    assert set(written) == set((tmp_path / "out").iterdir())
    assert {path.suffix for path in written} & {".png", ".html"}
