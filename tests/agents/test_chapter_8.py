"""Figures 8.2 to 8.5, against the means and deviations of an independent implementation."""

import numpy as np
import pytest
from helpers import assert_in_band, drive

import dynaq as dq


@pytest.mark.parametrize(
    ("n", "by_episode", "rest"),
    [
        (0, {2: (684, 581), 5: (266, 228), 25: (25.7, 19), 50: (18.1, 3.7)}, (4072, 967)),
        (5, {2: (151, 69), 3: (61.6, 38.8), 5: (23.2, 11.9), 50: (16.6, 2.4)}, (1031, 82)),
        (50, {2: (39.1, 9.5), 3: (17.8, 4.2), 50: (16.7, 2.7)}, (853, 73)),
    ],
)
def test_figure_8_2(n, by_episode, rest):
    steps = dq.learn("dyna-maze", dq.DynaQ(planning_steps=n), episodes=50, runs=500).episode_steps
    assert_in_band(steps[:, 0], 868.7, 789.2, np.inf)
    for episode, expected in by_episode.items():
        assert_in_band(steps[:, episode - 1], *expected, 1000)
    assert_in_band(steps[:, 1:].sum(axis=1), *rest, 1000)


def valued_states(q):
    return (q > 0).any(axis=-1).sum(axis=-1)


def test_figure_8_3():
    alone = dq.learn("dyna-maze", dq.DynaQ(planning_steps=0), episodes=1, runs=20)
    assert (alone.q.sum(axis=(1, 2)) == 0.1).all()
    assert (alone.q[:, alone.problem.states.index((1, 8)), 0] == 0.1).all()

    result = dq.learn("dyna-maze", dq.DynaQ(), episodes=2, runs=100)
    assert_in_band(valued_states(result.q), 42.2, 5.4, 1000)
    halfway = []
    for run, (first, second) in enumerate(result.episode_steps[:40]):
        agent = dq.DynaQ().start("dyna-maze", run=run)
        drive(agent, dq.Environment("dyna-maze", run=run), first + second // 2)
        halfway.append(valued_states(agent.q))
    assert_in_band(halfway, 24.4, 8.4, 1000)


@pytest.mark.parametrize(
    ("maze", "agent", "rewards"),
    [
        ("blocking-maze", dq.DynaQ(alpha=1), {1000: (45.3, 25.4), 3000: (71.8, 37.6)}),
        ("blocking-maze", dq.DynaQPlus(), {1000: (71.1, 7.6), 3000: (162.9, 6.9)}),
        ("shortcut-maze", dq.DynaQ(alpha=1), {3000: (120.7, 31.7), 6000: (285.0, 32.1)}),
        ("shortcut-maze", dq.DynaQPlus(), {3000: (136.0, 3.5), 6000: (363.7, 8.1)}),
    ],
)
def test_figures_8_4_and_8_5(maze, agent, rewards):
    result = dq.learn(maze, agent, steps=max(rewards), runs=200)
    for step, expected in rewards.items():
        assert_in_band(result.cumulative_reward[:, result.curve_steps == step], *expected, 500)


def test_by_default_dyna_q_plus_reports_the_shortcut():
    result = dq.learn("shortcut-maze", dq.DynaQPlus(), steps=6000, runs=30)
    assert result.settings.model == "last-outcome"
    assert result.optimal_values == pytest.approx(0.95**9)
    assert result.greedy_values == pytest.approx(0.95**9)


def test_by_default_dyna_q_learns_slippery_frozen_lake():
    result = dq.learn("FrozenLake-v1", dq.DynaQ(), steps=30_000, runs=10)
    assert result.settings.model == "counts"
    assert result.greedy_values.mean() > 0.9 * 0.542026
