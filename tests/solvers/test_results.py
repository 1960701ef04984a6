import json

import numpy as np
import pytest

import dynaq as dq

ROWS = [("A", "wait", "A", 1, -1), ("A", 0, "T", 1, -5), ("A", (1, 2), "T", 1, -5)]
MDP = dq.MDP.from_outcomes(ROWS, gamma=1, terminal=["T"])


def test_a_solution_as_a_frame_and_as_json():
    solution = dq.solve(MDP)
    assert solution.to_frame().to_numpy().tolist() == [
        ["A", -5, 0, "0 | (1, 2)"],
        ["T", 0, None, ""],
    ]
    assert json.loads(json.dumps(solution.to_dict()))["states"] == [
        {"state": "A", "value": -5, "action": 0, "best_actions": [0, [1, 2]]},
        {"state": "T", "value": 0, "action": None, "best_actions": []},
    ]


def test_an_evaluation_is_written_without_actions(tmp_path):
    (path,) = dq.evaluate(MDP, {"A": "wait"}, gamma=0.5, horizon=2).write(tmp_path / "new")
    lines = [line.rsplit(",", 1)[0] for line in path.read_text().splitlines()]
    assert path.name == "evaluation.csv"
    assert lines == [
        "step,state,value,gamma",
        "0,A,-1.5,0.5",
        "0,T,0,0.5",
        "1,A,-1,0.5",
        "1,T,0,0.5",
    ]


def test_final_values_count_after_the_last_step():
    assert dq.solve(MDP, horizon=2).value("A") == -2
    solution = dq.solve(MDP, horizon=2, final={"A": -10, "T": 99})
    assert solution.values_by_step.tolist() == [[-5, 0], [-5, 0], [-10, 0]]
    assert dq.regret(MDP, {"A": "wait"}, horizon=2, final=[-10, 0]) == 7
    for options in ({"final": [0, 0]}, {"final": [-np.inf, 0], "horizon": 1}):
        with pytest.raises(dq.InputError, match="final"):
            dq.solve(MDP, **options)


def test_the_optimal_policy_by_name_follows_the_options():
    assert dq.evaluate(MDP, "optimal").value("A") == -5
    assert dq.evaluate(MDP, "optimal", horizon=3).value("A") == -3
    assert dq.episode_length(MDP, "optimal") == pytest.approx(1)
    assert dq.episode_length(MDP, "optimal", gamma=0.5) == np.inf


def test_a_policy_by_step_has_no_one_episode_length():
    with pytest.raises(dq.InputError, match=r"policy\.at"):
        dq.episode_length(MDP, dq.solve(MDP, horizon=9).policy)
