"""Each learner's time per real step through `dq.learn`, on a small and on a large problem."""

import dynaq as dq
from benchmarks.measure import Row, timed

ONE_STEP = [dq.Sarsa(), dq.ExpectedSarsa(), dq.DoubleQLearning(), dq.DifferentialSarsa(), dq.TD()]
OTHERS = [
    dq.NStepTD(),
    dq.NStepSarsa(),
    dq.TreeBackup(),
    dq.TDLambda(),
    dq.SarsaLambda(),
    dq.QLambda(),
    dq.IncrementalMean(),
    dq.MonteCarloPrediction(),
    dq.OffPolicyMonteCarloPrediction(),
    dq.MonteCarloControl(),
    dq.OffPolicyMonteCarloControl(),
    dq.MonteCarloES(),
]


def nanoseconds_per_step(problem, settings):
    """Setting up the tables and reporting them are timed apart, and taken off."""
    length = 2_000_000 if len(problem.states) < 1000 else 500_000
    whole, fixed = (
        timed(lambda steps=steps: dq.learn(problem, settings, steps=steps, workers=1), 3)[0]
        for steps in (length, 1)
    )
    return 1e9 * (whole - fixed) / length


def measures():
    for states in (50, 1_000_000):
        problem = dq.load("garnet", states=states, actions=4, branching=2, gamma=0.95)
        problem = problem.replace(max_episode_steps=100)
        base = nanoseconds_per_step(problem, dq.QLearning())
        yield Row(f"q-learning, {states:,} states", base, "ns a step")
        for settings in ONE_STEP + OTHERS:
            own = nanoseconds_per_step(problem, settings)
            yield Row(
                f"{settings.name}, {states:,} states",
                own / base,
                "times Q-learning's",
                at_most=2 if settings in ONE_STEP else None,
                details=f"{own:.0f} ns a step",
            )
