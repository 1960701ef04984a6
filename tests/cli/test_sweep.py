import csv
import json
import signal
import subprocess
import sys
import time
from html.parser import HTMLParser

import pytest

EXPERIMENT = """
problem = "shortcut-maze"
steps = 6000
runs = 30

[[agents]]
name = ["dyna-q", "dyna-q-plus"]
planning_steps = 10
alpha = [0.1, 1]
"""


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def experiment(tmp_path):
    (path := tmp_path / "my experiment.toml").write_text(EXPERIMENT)
    return path


def test_the_ranking_that_flips_with_alpha(cli, experiment, tmp_path):
    code, printed, _ = cli("sweep", experiment, "--out", tmp_path, "--seed", 1)
    assert code == 0
    assert "gamma 0.95" in printed
    assert "dyna-q-plus alpha=1 is best" in printed
    assert "dyna-q-plus is ahead of dyna-q at 1, and behind it at 0.1" in printed
    page = Page((tmp_path / "report.html").read_text())
    assert printed.splitlines()[2] in page.text
    assert f"dynaq sweep '{experiment}' --seed 1 --out {tmp_path}" in page.text
    assert [link[:10] for link in page.links] == ["data:image"] * 2

    _, printed, notes = cli("sweep", experiment, "--out", tmp_path, "--seed", 1, "--json")
    assert "120 runs stored, 0 to make" in notes
    [problem] = json.loads(printed)["problems"]
    with open(tmp_path / "summary.csv") as file:
        means = sorted(float(row["mean"]) for row in csv.DictReader(file))
    assert means == sorted(cell["mean"] for cell in problem["cells"])


def test_labels_stay_text_and_a_failed_cell_sets_the_exit_code(cli, experiment, tmp_path):
    label = "=1+<script>alert(1)</script> $\\frac$ [bold] {{ 7*7 }}"
    experiment.write_text(
        f"""
        runs = 1
        episodes = 9
        [[problems]]
        name = "dyna-maze"
        label = '{label}'
        [[problems]]
        name = "Blackjack-v1"
        [[agents]]
        name = "td"
        policy = "optimal"
        label = '_{label}'
        """
    )
    code, printed, _ = cli("sweep", experiment, "--out", tmp_path)
    page = Page((tmp_path / "report.html").read_text())
    assert code == 1
    assert f"1 of 2 cells failed:\n  _{label} on Blackjack-v1: The optimal" in printed
    assert f"_{label}: value error" in page.text
    assert "script" not in page.tags
    with open(tmp_path / "summary.csv") as file:
        assert next(csv.DictReader(file))["problem"] == f"'{label}"


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--runs", 0], "runs must be"), (["--out", "pyproject.toml"], "Cannot write into")],
)
def test_bad_input_gets_one_message(cli, experiment, options, message):
    code, printed, error = cli("sweep", experiment, *options)
    assert (code, printed, error.count("\n")) == (2, "", 1)
    assert message in error


def test_after_ctrl_c_and_a_kill_the_rerun_prints_the_same(cli, experiment, tmp_path):
    job = ["sweep", str(experiment), "--runs", "1000", "--workers", "1", "--out"]
    _, unbroken, _ = cli(*job, tmp_path / "whole")
    for stop, code in ((signal.SIGINT, 130), (signal.SIGKILL, -9)):
        before = set(tmp_path.glob("runs/*.parquet"))
        with subprocess.Popen(
            [sys.executable, "-m", "dynaq", *job, tmp_path],
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process:
            while process.poll() is None and set(tmp_path.glob("runs/*.parquet")) == before:
                time.sleep(0.005)
            process.send_signal(stop)
            assert process.wait(300) == code
    _, resumed, notes = cli(*job, tmp_path)
    assert resumed == unbroken
    assert " 0 runs stored" not in notes
    for name in ("report.html", "summary.csv"):
        whole = (tmp_path / "whole" / name).read_text().replace("/whole", "")
        assert (tmp_path / name).read_text() == whole
