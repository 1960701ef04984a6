"""Each rule on a few made-up steps, with the arithmetic shown. Gamma and alpha are a half."""

import numpy as np
import pytest

import dynaq as dq

pytestmark = pytest.mark.usefixtures("interpreted")

ROWS = [(state, action, "T", 1, 0) for state in "ABC" for action in "xy"]
BLANK = dq.MDP.from_outcomes(ROWS, gamma=0.5, terminal=["T"])
#: A visits twice. The returns are 1 + 2 / 2 + 8 / 4 = 4, then 2 + 8 / 2 = 6, then 8.
EPISODE = [("A", "x", 1, "B"), ("B", "y", 2, "A"), ("A", "x", 8, "T")]


def after(settings, steps, problem=BLANK, seed=0):
    agent = settings.start(problem, seed)
    for step in steps:
        agent.observe(*step)
    return agent


def v_of(agent):
    return [agent.value("A"), agent.value("B")]


def q_of(agent):
    return [agent.q_value("A", "x"), agent.q_value("B", "y")]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        # A: 0.5, B: (2 + 0.25) / 2, A: 0.5 + (8 - 0.5) / 2.
        (dq.TD(alpha=0.5), [4.25, 1.125]),
        # A: (1 + 1 + 0) / 2 = 1, B: 6 / 2, A: 1 + (8 - 1) / 2.
        (dq.NStepTD(alpha=0.5, n=2), [4.5, 3]),
        # The errors are 1, 2.25 and 8 - 0.78125. A's trace is 1, 1/4, then 17/16 or 1.
        (dq.TDLambda(alpha=0.5, lambda_=0.5), [0.78125 + 3.609375 * 17 / 16, 1.125 + 3.609375 / 4]),
        (
            dq.TDLambda(alpha=0.5, lambda_=0.5, traces="replacing"),
            [0.78125 + 3.609375, 1.125 + 3.609375 / 4],
        ),
        (dq.IncrementalMean(), [6, 6]),
        (dq.MonteCarloPrediction(), [4, 6]),
        (dq.MonteCarloPrediction(visits="every", alpha=0.5), [4 + (4 - 4) / 2, 3]),
        # The behaviour is uniform, so the steps have ratios 1.5, 0.5 and 1.5.
        *(
            (
                dq.OffPolicyMonteCarloPrediction(policy=lambda _: {"x": 0.75, "y": 0.25}, **given),
                expected,
            )
            for given, expected in [
                ({"sampling": "ordinary"}, [1.125 * 4, 0.75 * 6]),
                ({"sampling": "ordinary", "visits": "every"}, [(1.125 * 4 + 1.5 * 8) / 2, 4.5]),
                ({}, [4, 6]),
                ({"visits": "every"}, [(1.125 * 4 + 1.5 * 8) / (1.125 + 1.5), 6]),
            ]
        ),
    ],
    ids=str,
)
def test_prediction(settings, expected):
    assert v_of(after(settings, EPISODE)) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(4))  # Whichever actions the agent meant to take.
@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        (dq.Sarsa(alpha=0.5, epsilon=1), [4.25, 1.125]),
        (dq.NStepSarsa(alpha=0.5, epsilon=1, n=2), [4.5, 3]),
        (
            dq.SarsaLambda(alpha=0.5, epsilon=1, lambda_=0.5),
            [0.78125 + 3.609375, 1.125 + 3.609375 / 4],
        ),
        (dq.QLambda(alpha=0.5, lambda_=0.5), [0.78125 + 3.609375, 1.125 + 3.609375 / 4]),
        # In A, x has the chance 0.9 and the value 0.5.
        (dq.ExpectedSarsa(alpha=0.5, epsilon=0.2), [4.25, (2 + 0.45 / 2) / 2]),
        # B's actions tie: A gets (1 + (2 / 2) / 2) / 2. Then x is best in A, so B gets 6 / 2.
        (dq.TreeBackup(alpha=0.5, n=2), [0.75 + (8 - 0.75) / 2, 3]),
        (dq.MonteCarloControl(), [4, 6]),
        (dq.MonteCarloES(), [4, 6]),
        # Each action had the chance 1/2 and turns out best, so the weights are 1, 2 and 4.
        (dq.OffPolicyMonteCarloControl(), [(1 * 8 + 4 * 4) / 5, 6]),
    ],
    ids=str,
)
def test_control(settings, expected, seed):
    assert q_of(after(settings, EPISODE, seed=seed)) == pytest.approx(expected)


def test_an_exploratory_action_cuts_watkinss_traces_and_off_policy_returns():
    steps = [("B", "x", 4, "T"), ("A", "x", 0, "B"), ("B", "y", -8, "T")]
    # A learns (0 + 2 / 2) / 2 from the best of B, and nothing from the bad action taken there.
    assert q_of(after(dq.QLambda(alpha=0.5, lambda_=1), steps)) == [0.5, -4]
    assert q_of(after(dq.TreeBackup(alpha=0.5, n=2), steps)) == [0.5, -4]
    assert q_of(after(dq.OffPolicyMonteCarloControl(), steps)) == [0, -8]


def test_double_q_values_one_estimates_best_action_by_the_other():
    steps = [("B", "x", 8, "T"), ("A", "x", 0, "B")]
    seen = {after(dq.DoubleQLearning(alpha=1), steps, seed=s).q_value("A", "x") for s in range(40)}
    # One estimate has Q(B, x) = 8. If it is updated next, the other's 0 is its target. If not,
    # the other's tie picks x or y, for a target of 4 or 0. The mean of both is reported.
    assert seen == {0, 2}


@pytest.mark.parametrize("seed", range(4))
def test_differential_sarsa(seed):
    endless = dq.MDP.from_outcomes([(s, a, "A", 1, 0) for s in "AB" for a in "xy"], gamma=0.5)
    steps = [("A", "x", 4, "B"), ("B", "y", 0, "A"), ("A", "x", 0, "A"), ("A", "y", 1, "B")]
    agent = after(dq.DifferentialSarsa(alpha=0.5, beta=0.25, epsilon=1), steps[:3], endless, seed)
    agent.observe(*steps[3])
    # The errors are 4, then 0 - 1 + 2 - 0 = 1, then 0 - 1.25 + 0 - 2.
    assert q_of(agent) == pytest.approx([2 - 3.25 / 2, 0.5])
    last_error = 2 * agent.q_value("A", "y")
    assert agent.estimates["average_reward"] == pytest.approx((4 + 1 - 3.25 + last_error) / 4)
    with pytest.raises(dq.InputError, match="never end"):
        dq.DifferentialSarsa().start(BLANK)


MULTI_STEP = [
    dq.NStepTD(alpha=1, initial_v=8),
    dq.TDLambda(alpha=1, initial_v=8, lambda_=1),
    dq.MonteCarloPrediction(initial_v=8),
    dq.OffPolicyMonteCarloPrediction(initial_v=8),
    dq.NStepSarsa(alpha=1, initial_q=8),
    dq.SarsaLambda(alpha=1, initial_q=8, lambda_=1),
    dq.QLambda(alpha=1, initial_q=8, lambda_=1),
    dq.MonteCarloControl(initial_q=8),
    dq.MonteCarloES(initial_q=8),
]


@pytest.mark.parametrize("told", [True, False], ids=["truncated", "the loop just starts again"])
@pytest.mark.parametrize("settings", MULTI_STEP, ids=lambda settings: settings.name)
def test_truncation_bootstraps_and_no_credit_crosses_it(settings, told):
    steps = [("A", "x", 1, "B"), ("B", "y", 2, "C", False, told), ("B", "x", 100, "T")]
    agent = after(settings, steps)
    first = agent.q_value("A", "x") if settings.has_q else agent.value("A")
    assert first == 1 + 2 / 2 + 8 / 4


def test_a_long_episode_is_learned_from_in_pieces():
    agent = after(dq.MonteCarloPrediction(max_length=2, initial_v=8), EPISODE[:2])
    assert v_of(agent) == [1 + 2 / 2 + 8 / 4, 2 + 8 / 2]


def test_sarsa_takes_the_action_that_it_updated_toward():
    for seed in range(10):
        agent = after(dq.Sarsa(alpha=1, epsilon=1), [("B", "x", 8, "T"), EPISODE[0]], seed=seed)
        assert agent.q_value("A", "x") == {"x": 5, "y": 1}[agent.act("B")]


def test_faded_traces_are_dropped():
    chain = dq.MDP.from_outcomes([(s, "go", (s + 1) % 99, 1, s == 60) for s in range(99)], gamma=1)
    settings = dq.TDLambda(alpha=1, lambda_=0.5, cutoff=0.1)
    agent = after(settings, [(s, "go", float(s == 60), s + 1) for s in range(61)], chain)
    assert agent.values[np.flatnonzero(agent.values)].tolist() == [0.125, 0.25, 0.5, 1]
    assert agent.learner.update.traces.live.used() == 4


def test_an_agent_with_state_values_only_says_so():
    agent = dq.TD().start(BLANK)
    for read in (lambda: agent.q, lambda: agent.policy, lambda: agent.q_value("A", "x")):
        with pytest.raises(dq.InputError, match=r"td keeps no action values.*\.values"):
            read()
    assert agent.probabilities("A") == {"x": 0.5, "y": 0.5}
