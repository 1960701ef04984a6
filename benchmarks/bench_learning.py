"""Q-learning and Dyna through `dq.learn`, step by step, and the command line."""

import statistics
import tempfile
from pathlib import Path

import gymnasium
import numpy as np

import dynaq as dq
from benchmarks import yardsticks
from benchmarks.measure import Row, command, timed


def updates_per_second(problem, settings, workers=1, **budget):
    problem = dq.load(problem)
    seconds, result = timed(lambda: dq.learn(problem, settings, workers=workers, **budget))
    return result.updates.sum() / seconds


def ratio(job, ours, theirs, at_least, unit="of the yardstick"):
    details = f"{ours / 1e6:.3g}M against {theirs / 1e6:.3g}M a second"
    return Row(job, ours / theirs, unit, at_least, details=details)


def env_steps_per_second(env, steps):
    actions = np.random.default_rng(0).integers(env.action_space.n, size=steps).tolist()

    def walk():
        env.reset(seed=0)
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()

    return steps / timed(walk)[0]


def by_hand(settings, steps=20_000):
    agent, world = settings.start("dyna-maze"), dq.Environment("dyna-maze")
    state = world.reset()
    for _ in range(steps):
        action = agent.act(state)
        next_state, reward, terminated, _ = world.step(action)
        agent.observe(state, action, reward, next_state, terminated)
        state = world.reset() if terminated else next_state
    return steps


def large_maze(side):
    cells = np.where(np.random.default_rng(0).random((side, side)) < 0.1, "#", ".")
    cells[0, 0], cells[-1, -1] = "S", "G"
    return "\n".join(map("".join, cells))


def measures():
    dyna, q_learning = dq.DynaQ(planning_steps=50), dq.QLearning()
    ours = updates_per_second("dyna-maze", dyna, episodes=50, runs=300)
    yield ratio("Dyna-Q, Dyna maze, 300 runs", ours, yardsticks.dyna_updates_per_second(), 0.5)
    ours = updates_per_second("Taxi-v4", q_learning, steps=3_000_000)
    yield ratio("Q-learning, Taxi, 3M steps", ours, yardsticks.q_learning_steps_per_second(), 0.8)

    two, one = (updates_per_second("dyna-maze", dyna, n, episodes=50, runs=2000) for n in (2, 1))
    yield ratio("Two workers, 2,000 runs of Dyna-Q", two, one, 1.8, "times one")

    # A wrapper that dynaq does not know makes it step the env for real.
    taxi = gymnasium.Wrapper(gymnasium.make("Taxi-v4"))
    ours = updates_per_second(lambda: taxi, q_learning, steps=100_000)
    alone = env_steps_per_second(taxi, 100_000)
    yield ratio("Q-learning through env.step, Taxi", ours, alone, 0.6, "of the env alone")

    seconds, steps = timed(lambda: by_hand(dyna))
    yield Row("Dyna-Q by act, step and observe", 1e6 * seconds / steps, "µs a step")
    for name, settings in [("FrozenLake8x8-v1", dyna), ("shortcut-maze", dq.DynaQPlus())]:
        rate = updates_per_second(name, settings, steps=6000, runs=30)
        yield Row(f"{settings.name}, {name}", rate / 1e6, "M updates a second")

    text = large_maze(1000)
    yield Row("Building a 1000 x 1000 maze", timed(lambda: dq.maze(text), 3)[0], "s", at_most=2)
    with tempfile.TemporaryDirectory() as folder:
        times = [command("learn", "dyna-maze", NUMBA_CACHE_DIR=folder)[0] for _ in range(6)]
        yield Row("`dynaq learn dyna-maze`, first time", times[0], "s", at_most=8)
        yield Row("`dynaq learn dyna-maze`, after", statistics.median(times[1:]), "s", at_most=1.5)
        seconds = statistics.median(command("--help")[0] for _ in range(5))
        yield Row("`dynaq --help`", seconds, "s", at_most=0.3)

        path = Path(folder, "large.txt")
        path.write_text(text)
        for workers in (1, 2):
            job = "--agent", "dyna-q", "--steps", 1_000_000, "--runs", 4, "--workers", workers
            seconds, peak = command("learn", path, *job)
            details = f"4 runs of 1M steps, scored, in {seconds:.1f} s"
            yield Row(
                f"Dyna-Q on that maze, workers={workers}", peak, "GB", at_most=1, details=details
            )
    job = "learn", "dyna-maze", "--agent", "q-learning", "--runs", 2, "--steps"
    command(*job, 1)  # Compiling takes memory of its own.
    growth = command(*job, 10**8)[1] / command(*job, 10**4)[1]
    yield Row("Peak memory at 100M steps", growth, "times that at 10,000", at_most=1.1)
