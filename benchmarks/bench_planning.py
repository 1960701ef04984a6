"""Each planner and each Dyna agent on 50 and on a million states, and chapter 8's workloads."""

import time

import numpy as np

import dynaq as dq
from benchmarks.measure import Row, timed

PLANNERS = {
    "Q-planning": {"control": "random-pairs"},
    "Sweeps of sample TD(0)": {"update": "td", "backup": "sample"},
    "Sweeps of Q-value iteration": {},
    "Sweeps of value iteration": {"update": "value-iteration"},
    "Sweeps of policy evaluation": {"update": "td"},
    "Sweeps of Q-policy evaluation": {"update": "expected-sarsa"},
    "Prioritized sweeping": {"control": "prioritized"},
    "Trajectory sampling": {"control": "trajectories"},
    "RTDP": {"control": "rtdp"},
}
AGENTS = {
    "DynaQ": dq.DynaQ(planning_steps=5),
    "DynaQPlus": dq.DynaQPlus(planning_steps=5),
    "DynaQActingBonus": dq.DynaQActingBonus(planning_steps=5),
    "PrioritizedSweeping": dq.PrioritizedSweeping(),
    "Dyna, uniform sweeps": dq.Dyna(control="uniform-sweeps", planning_steps=5),
    "Dyna, trajectories": dq.Dyna(control="trajectories", planning_steps=5),
    "Dyna, RTDP": dq.Dyna(control="rtdp", planning_steps=5),
}
UPDATES = 1_000_000


def task(states):
    """It seldom ends, so that no planner settles early and walks cover the states."""
    return dq.load("branching", states=states, branching=3, ending=1e-4)


def planning_seconds(mdp, options):
    """For each update, and for setting up and reporting."""
    times = []
    began = time.perf_counter()
    result = dq.plan(
        mdp,
        updates=UPDATES,
        progress=lambda share: times.append((time.perf_counter(), share * UPDATES)),
        **options,
    )
    total, (first, done) = time.perf_counter() - began, times[0]
    each = (times[-1][0] - first) / (result.updates - done)
    return each, total - each * result.updates


def learning_seconds(mdp, settings):
    began = time.perf_counter()
    result = dq.learn(mdp, settings, steps=UPDATES // 3, workers=1)
    return (time.perf_counter() - began) / result.updates[0]


def figure_8_8(tasks=10):
    for states, branching in [(1000, 1), (1000, 3), (1000, 10), (10_000, 1)]:
        for seed in range(tasks):
            mdp = dq.load("branching", states=states, branching=branching, seed=seed)
            for control in ("trajectories", "uniform-sweeps"):
                yield dq.plan(mdp, control, updates=20 * states, checkpoints=10, seed=seed)


def rtdp_table(track):
    dq.plan(track, dq.UniformSweeps(theta=1e-4), update="value-iteration")
    return [dq.plan(track, "rtdp", episodes=4000, seed=seed) for seed in range(25)]


def measures():
    small, large = task(50), task(1_000_000)
    dq.plan(large, "trajectories", updates=0)  # The MDP builds its sampler once, for all users.
    for name, options in PLANNERS.items():
        few = np.median([planning_seconds(small, options)[0] for _ in range(3)])
        many, overhead = planning_seconds(large, options)
        details = f"{1e9 * many:.0f} ns on 1M states, and {overhead:.2f} s to set up and report"
        yield Row(f"`dq.plan`: {name}", 1e9 * few, "ns an update", details=details)
    for name, settings in AGENTS.items():
        few = np.median([learning_seconds(small, settings) for _ in range(3)])
        details = f"{1e9 * learning_seconds(large, settings):.0f} ns on 1M states, all told"
        yield Row(f"`dq.learn`: {name}", 1e9 * few, "ns an update", details=details)

    track = dq.load("racetrack", track="C", max_speed=None)
    yield Row("The RTDP table, track C, 25 runs", timed(lambda: rtdp_table(track), 1)[0], "s")
    seconds = timed(lambda: list(figure_8_8()), 1)[0]
    scored = timed(lambda: [each.checkpoints.greedy_values for each in figure_8_8()], 1)[0]
    details = f"{seconds:.2f} s without the exact greedy values"
    yield Row("Figure 8.8, 10 tasks of each kind, 10 checkpoints", scored, "s", details=details)
