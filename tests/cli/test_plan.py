import csv
import json

import pytest


def test_plan_reports_and_writes_the_values(cli, tmp_path):
    code, out, _ = cli("plan", "dyna-maze", "--control", "prioritized", "--out", tmp_path)
    assert (code, "gamma 0.95" in out, "Settled" in out, "0.513342" in out) == (0, True, True, True)
    with open(tmp_path / "plan.csv", newline="") as file:
        rows = {row["state"]: row for row in csv.DictReader(file)}
    assert (float(rows["(1, 8)"]["value"]), rows["(1, 8)"]["action"]) == (1, "up")


def test_checkpoints_are_scored_exactly(cli):
    job = "plan", "dyna-maze", "--control", "prioritized(theta=1e-6)", "--updates", 1000
    last = json.loads(cli(*job, "--checkpoints", 2, "--json")[1])["checkpoints"][-1]
    assert (last["value_error"], last["greedy_value"]) == pytest.approx((0, 0.95**13), abs=1e-6)
    assert "greedy value" in cli(*job, "--checkpoints", 2)[1]


def test_a_missing_budget_is_one_message(cli):
    code, out, err = cli("plan", "dyna-maze", "--control", "rtdp")
    assert (code, out, "updates or episodes" in err) == (2, "", True)


@pytest.mark.parametrize(
    ("job", "pictures"),
    [
        (["dyna-maze"], ["maze.png"]),
        (["dyna-maze", "--updates", 500, "--checkpoints", 3], ["curves.png", "maze.png"]),
        (["forest", "--updates", 500, "--checkpoints", 3], ["curves.png"]),
        (["forest"], []),
    ],
)
def test_out_holds_each_picture_that_the_plan_has(cli, tmp_path, job, pictures):
    assert cli("plan", *job, "--out", tmp_path)[0] == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == [*pictures, "plan.csv"]
