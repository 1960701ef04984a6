"""Each method and criterion of the exact solver, and what is asked of a policy."""

import warnings

import numpy as np
from scipy import optimize, sparse
from scipy.sparse import csgraph, linalg

import dynaq as dq
from benchmarks.features.feature import Feature, Size, Yardstick, given
from benchmarks.features.inputs import ACTIONS, GAMMA

STATES, FEWER = Size("states", 50, 5000), Size("states", 50, 1500)
HORIZON = 40


def discrete_dp(P, R, gamma):
    from quantecon.markov import DiscreteDP  # The tests read this table without it.

    states, actions = np.divmod(np.arange(R.size), R.shape[1])
    with warnings.catch_warnings(action="ignore"):
        return DiscreteDP(R.ravel(), P, gamma, states, actions)


def backward_induction(peer):
    from quantecon import markov

    return markov.backward_induction(peer, HORIZON)


@given
def peer(arrays):
    return discrete_dp(*arrays, GAMMA)


@given
def queue_arrays(n):
    """The two queues of `problems.py`, made by NumPy. Values travel one state a step."""
    side = round(n**0.5)
    first, second = np.divmod(state := np.arange(side**2), side)
    arrived = np.minimum(first + 1, side - 1) * side + second
    moved = np.where(first, (first - 1) * side + np.minimum(second + 1, side - 1), state)
    after = np.column_stack([arrived, moved, state, arrived, state - (second > 0), state]).ravel()
    chances = np.tile([0.25, 0.65, 0.1], 2 * len(state))
    P = sparse.csr_matrix((chances, (np.arange(len(after)) // 3, after)))
    return P, np.column_stack([-(first + 2 * second) / side] * 2)


@given
def queueing(queue_arrays):
    return dq.MDP.from_arrays(*queue_arrays, gamma=0.995)


@given
def undiscounted(arrays, n):
    return dq.MDP.from_arrays(*arrays, gamma=1, terminal=[n - 1])


@given
def endless_arrays(arrays, n):
    """The network, with its end leading back to state 0."""
    P, R = arrays[0].copy(), arrays[1]
    P.indices[P.indptr[-1 - ACTIONS] :] = 0
    return P, R


@given
def endless(endless_arrays):
    return dq.MDP.from_arrays(*endless_arrays, gamma=1)


def iterate(P, R, relative=False):
    """Undiscounted value iteration as a user would write it, with no bound on its error."""
    values, change = np.zeros(len(R)), np.inf
    while change > 1e-8:
        q = (R.ravel() + P @ values).reshape(R.shape)
        new = np.maximum.reduce(list(q.T))
        change, values = np.ptp(new - values), new - relative * new[0]
    return values


def highs(arrays, n):
    P, R = arrays
    own = sparse.kron(sparse.eye(n), np.ones((ACTIONS, 1)))
    return optimize.linprog(np.ones(n), GAMMA * P - own, -R.ravel(), bounds=(None, None))


@given
def chances(n):
    return np.random.default_rng(n).dirichlet(np.ones(ACTIONS), n)


@given
def by_label(n):
    return {state: state % ACTIONS for state in range(n - 1)}


@given
def chain(arrays, chances, n):
    """The policy's matrix and rewards, without the end."""
    mix = sparse.csr_array((chances.ravel(), np.arange(chances.size), np.arange(n + 1) * ACTIONS))
    return (mix @ arrays[0])[:-1, :-1], (mix @ arrays[1].ravel())[:-1]


def bicgstab(gamma):
    def job(chain):
        P, rewards = chain
        return linalg.bicgstab(sparse.eye(len(rewards)) - gamma * P, rewards, rtol=1e-9)

    return Yardstick("SciPy's BiCGSTAB", job)


@given
def solution(mdp):
    return dq.solve(mdp)


def quantecon(method):
    return Yardstick(
        f"QuantEcon {method.upper()}", lambda peer: peer.solve(method, epsilon=1e-6, max_iter=10**6)
    )


def by_method(name, size, yardstick):
    return Feature(f"solve {name}", size, lambda mdp: dq.solve(mdp, method=name), yardstick)


FEATURES = [
    by_method("auto", STATES, quantecon("mpi")),
    by_method("value-iteration", FEWER, quantecon("vi")),
    by_method("in-place", FEWER, quantecon("vi")),
    by_method("policy-iteration", Size("states", 50, 300), quantecon("pi")),
    by_method("modified-policy-iteration", STATES, quantecon("mpi")),
    by_method("linear-program", Size("states", 50, 100), Yardstick("SciPy's HiGHS", highs)),
    Feature(
        "solve queues",
        FEWER,
        lambda queueing: dq.solve(queueing),
        Yardstick(
            "QuantEcon MPI",
            lambda queue_arrays: discrete_dp(*queue_arrays, 0.995).solve(
                "mpi", epsilon=1e-6, max_iter=10**6
            ),
        ),
    ),
    Feature(
        "solve total",
        FEWER,
        lambda undiscounted: dq.solve(undiscounted),
        Yardstick("value iteration in SciPy", lambda arrays: iterate(*arrays)),
    ),
    Feature(
        "solve average",
        FEWER,
        lambda endless: dq.solve(endless, criterion="average"),
        Yardstick(
            "relative value iteration in SciPy",
            lambda endless_arrays: iterate(*endless_arrays, relative=True),
        ),
    ),
    Feature(
        "solve horizon",
        STATES,
        lambda mdp: dq.solve(mdp, horizon=HORIZON),
        Yardstick("QuantEcon", backward_induction),
    ),
    Feature(
        "solution to_csv",
        STATES,
        lambda solution, folder: solution.to_csv(folder / "solution.csv"),
        Yardstick(
            "NumPy writing the values",
            lambda solution, folder: np.savetxt(folder / "values.csv", solution.values),
        ),
    ),
    Feature(
        "solution by state",
        FEWER,
        lambda solution, by_label: [(solution.value(s), solution.action(s)) for s in by_label],
        Yardstick(
            "an array and a dict",
            lambda solution, by_label: [(float(solution.values[s]), by_label[s]) for s in by_label],
        ),
    ),
    Feature("evaluate", STATES, lambda mdp, chances: dq.evaluate(mdp, chances), bicgstab(GAMMA)),
    Feature(
        "evaluate a dict", STATES, lambda mdp, by_label: dq.evaluate(mdp, by_label), bicgstab(GAMMA)
    ),
    Feature(
        "evaluate total",
        STATES,
        lambda undiscounted, chances: dq.evaluate(undiscounted, chances),
        bicgstab(1),
    ),
    Feature(
        "evaluate average",
        FEWER,
        lambda endless, chances: dq.evaluate(endless, chances, criterion="average"),
        bicgstab(1),
    ),
    Feature("regret", STATES, lambda mdp, chances: dq.regret(mdp, chances), quantecon("mpi")),
    Feature(
        "episode_length", STATES, lambda mdp, chances: dq.episode_length(mdp, chances), bicgstab(1)
    ),
    Feature(
        "expected_visits", FEWER, lambda mdp, chances: dq.expected_visits(mdp, chances), bicgstab(1)
    ),
    Feature(
        "reachable_states",
        STATES,
        lambda mdp, chances: dq.reachable_states(mdp, chances),
        Yardstick("SciPy's search", lambda chain: csgraph.breadth_first_order(chain[0], 0)),
    ),
]
