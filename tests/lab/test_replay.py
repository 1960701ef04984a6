import numpy as np
import pytest
from PIL import Image, ImageSequence

import dynaq as dq


def test_results_are_replayed_to_their_end():
    agents = dq.DynaQ(planning_steps=5), dq.DynaQ()
    results = [dq.learn("blocking-maze", each, steps=1500, runs=2, seed=4) for each in agents]
    replay = dq.replay(results, frames=4)
    assert [frame["step"] for frame in replay._run["frames"]] == [0, 500, 1000, 1500]
    rewards = [agent["reward"] for agent in replay._run["frames"][-1]["agents"]]
    assert rewards == [result.total_reward[0] for result in results]
    assert replay.labels == ["dyna-q planning_steps=5", "dyna-q planning_steps=50"]
    assert replay._run["changes"] == [1000]


def test_the_slowest_agent_ends_its_episodes():
    maze, agents = dq.load("dyna-maze", reward_scale=0.01), [dq.DynaQ(planning_steps=0), dq.DynaQ()]
    replay = dq.replay(maze, agents, gamma=0.5, episodes=5, frames=2)
    slow, quick = replay._run["frames"][-1]["agents"]
    assert (slow["episodes"], slow["move"]["ended"], replay.problem.gamma) == (5, True, 0.5)
    assert quick["episodes"] > 5
    assert replay._run["frames"][-1]["scale"]["high"] == 0.01


def test_a_step_limit_is_kept():
    problem = dq.load("dyna-maze", max_episode_steps=10)
    assert dq.replay(problem, "dyna-q", steps=100)._run["frames"][-1]["agents"][0]["episodes"] == 10


def test_a_gif_loops_and_darkens_as_value_spreads(tmp_path):
    dq.replay("dyna-maze", dq.DynaQ(), steps=3000, frames=4).to_gif(tmp_path / "run.gif", fps=5)
    with Image.open(tmp_path / "run.gif") as gif:
        frames = [
            (np.mean(f.convert("L")), f.info["duration"]) for f in ImageSequence.Iterator(gif)
        ]
        assert gif.info["loop"] == 0
    assert [duration for _, duration in frames] == [200, 200, 200, 2000]
    assert frames[-1][0] < frames[0][0] - 10


@pytest.mark.parametrize(
    ("arguments", "options", "cause"),
    [
        (["cliff", "dyna-q"], {}, "Only mazes"),
        (["dyna-maze"], {}, "its agents"),
        (["dyna-maze", ["dyna-q"] * 4], {}, "1 to 3 agents"),
        (["dyna-maze", "dyna-q"], {"frames": 2001}, "frames must be"),
        (["dyna-maze", "dyna-q"], {"steps": 1_000_001}, "up to 1,000,000 steps"),
    ],
)
def test_refusals(arguments, options, cause):
    with pytest.raises(dq.InputError, match=cause):
        dq.replay(*arguments, **options)


@pytest.mark.parametrize(("options", "seed"), [({}, 1), ({"reward_scale": 10}, 0)])
def test_results_of_different_worlds_are_refused(options, seed):
    results = [dq.learn("dyna-maze", "dyna-q", steps=5)]
    results.append(dq.learn(dq.load("dyna-maze", **options), "dyna-q", steps=5, seed=seed))
    with pytest.raises(dq.InputError, match="one maze, gamma and seed"):
        dq.replay(results)
