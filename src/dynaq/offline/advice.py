"""`fit`: from a log to advice on what to do in each state."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from dynaq.core.archive import PathLike
from dynaq.core.arrays import Ints
from dynaq.core.errors import InputError, flag, number, unknown
from dynaq.mdp.labels import Label
from dynaq.mdp.mdp import MDP
from dynaq.offline.counts import Counts
from dynaq.offline.gain import Evidence, Gain, estimate_gain
from dynaq.offline.improvement import Choices, advantages, improve, with_changes
from dynaq.offline.log import Log
from dynaq.offline.reading import read_log
from dynaq.offline.study import Study
from dynaq.offline.summary import KEEP, paragraphs, summarize
from dynaq.solvers import solve

if TYPE_CHECKING:
    import pandas

    from dynaq.agents.agent import Agent

METHODS = ("safe", "plain")


def fit(
    source: Any,
    gamma: float | None = None,
    *,
    method: str = "safe",
    deterministic: bool | None = None,
    terminal: Any = None,
    **reading: Any,
) -> "Advice":
    """Advice from a log: a file, a frame, a list of rows, or a `Log`.

    Parameters
    ----------
    gamma
        The discount, from 0 to 1.
    method
        "safe" changes the logged behaviour only where the data supports it. "plain" solves the
        count model, which trusts every lucky row.
    deterministic
        Whether each action always has the same outcome. By default the log decides.
    terminal
        The states where episodes end, or "dead-ends" for every state that nothing follows.
    **reading
        `columns`, `sheet` and `decimal`, as for `read_log`.

    Examples
    --------
    >>> rows = [("A", "walk", -5, "T"), ("A", "ride", -1, "B"), ("B", "walk", -1, "T")]
    >>> fit(rows, gamma=0.9, terminal=["T"], deterministic=True).policy["A"]
    {'ride': 1.0}
    """
    if gamma is None:
        raise InputError("A log needs its discount: pass gamma, from 0 to 1.")
    if method not in METHODS:
        raise unknown("method", method, METHODS)
    if deterministic is not None:
        deterministic = flag("deterministic", deterministic)
    options = Options(number("gamma", gamma, 0, 1), method, deterministic, terminal, reading)
    return Advice(read_log(source, **reading), options)


class Options(NamedTuple):
    gamma: float
    method: str
    deterministic: bool | None
    terminal: Any
    reading: dict[str, Any]


class StateAdvice(NamedTuple):
    """What to do in one state."""

    state: Label
    change: bool  # If not, keep the current behaviour.
    action: Label  # The new action, or else the one most often logged.
    tried: int  # How often the log took `action` here,
    visits: int  # of this many decisions.
    advantage: float  # Of the change over the logged behaviour here; 0 if there is none.
    policy: dict[Label, float]
    logged: dict[Label, float]


class Advice:
    """What `fit` returns.

    Attributes
    ----------
    log
        All that was read.
    deterministic
        Whether the world was taken to be deterministic.
    policy
        {state: {action: probability}}, for each state in which the log decides something.
    """

    def __init__(self, log: Log, options: Options) -> None:
        self.log, self.options = log, options
        self.gamma, self.method = options.gamma, options.method
        self.study = study = Study(log, options.gamma, options.terminal)
        if options.deterministic and len(study.disagreeing):
            pair = study.disagreeing[0]
            state, action = study.layout.pair_state[pair], study.layout.pair_action[pair]
            raise InputError(
                f"{log.name} is not deterministic: action {log.actions[action]!r} in state "
                f"{log.states[state]!r} has had different outcomes."
            )
        said = options.deterministic
        self.deterministic = study.seems_deterministic() if said is None else said
        if self.deterministic or self.method == "plain":
            self.choices = self._solved(self.model, study.whole)
        else:
            self.choices = improve(study.futures, self._evidence.training)
        self.policy = AdvisedPolicy(self)

    @cached_property
    def model(self) -> MDP:
        """The count model of the whole log. Its values flatter any policy that it chose."""
        return self.study.model(self.study.whole)

    @cached_property
    def _evidence(self) -> Evidence:
        evidence = self.study.evidence(hold_out=not self.deterministic)
        if self.deterministic and not self.options.deterministic:
            return evidence._replace(surprise=3 / self.study.repeats)  # The rule of three.
        return evidence

    def _solved(self, model: MDP, counts: Counts) -> Choices:
        layout, futures = self.study.layout, self.study.futures
        try:
            solution = solve(model, tol=1e-9 * (abs(futures.paid(counts)).max() or 1))
        except InputError as reason:
            raise InputError(f"The log's count model cannot be solved. {reason}") from None
        q = counts.mean(futures.targets(counts, solution.values))
        advantage = advantages(counts, q)
        chosen = solution.policy.choices[layout.pair_state] == layout.pair_action
        if self.method == "plain":
            return Choices(chosen & (self.study.whole.behaviour < 1), advantage)
        return Choices(chosen & (advantage > 1e-9 * abs(q).max()), advantage)

    @cached_property
    def estimate(self) -> Gain:
        choices, evidence = self.choices, self._evidence
        if self.method == "plain" and not self.deterministic:  # Its policy has seen every row.
            choices = self._solved(self.study.model(evidence.training), evidence.training)
        return estimate_gain(self.study.futures, evidence, choices.chosen)

    @property
    def gain(self) -> float:
        """The return of `policy` less that of the logged behaviour, on held-out rows."""
        return self.estimate.estimate

    @property
    def gain_interval(self) -> tuple[float, float]:
        """A 95% interval for the true gain."""
        return self.estimate.low, self.estimate.high

    @property
    def verdict(self) -> str:
        """Either "better" or "worse" if the whole interval says so, or else "cannot tell"."""
        return self.estimate.verdict

    @property
    def logged_value(self) -> float:
        """The estimated return of the logged behaviour, to which `gain` adds."""
        return self.estimate.logged_value

    @property
    def held_out_rows(self) -> int:
        return 0 if self.deterministic else len(self._evidence.row_outcome)

    @property
    def changes(self) -> dict[Label, Label]:
        """The new action of each state that has one."""
        layout, chosen = self.study.layout, self.choices.chosen
        pairs = zip(
            layout.pair_state[chosen].tolist(), layout.pair_action[chosen].tolist(), strict=True
        )
        return {self.log.states.at(state): self.log.actions.at(action) for state, action in pairs}

    @property
    def dead_ends(self) -> list[Label]:
        """The states that nothing follows in the log, and that are not known to be terminal."""
        return [self.log.states.at(state) for state in self.study.dead_ends.tolist()]

    def action(self, state: Label) -> Label:
        """The new action in `state`, or else the commonest logged one; None if it has none.

        Where nothing changes, the advice is `policy[state]`, which may mix several actions.
        """
        return self.at(state).action if self._position(state) is not None else None

    def at(self, state: Label) -> StateAdvice:
        """All that is advised for `state`."""
        if (position := self._position(state)) is None:
            raise InputError(f"The log has no decision in state {state!r}.")
        return self._at(position)

    def count(self, state: Label, action: Label) -> int:
        """How often the log took `action` in `state`."""
        layout, taken = self.study.layout, self.log.actions.position(action, "action")
        position = self.log.states.position(state, "state")
        pairs = slice(*layout.first_pair[position : position + 2])
        return int(self.study.whole.tries[pairs] @ (layout.pair_action[pairs] == taken))

    def _position(self, state: Label) -> int | None:
        if (position := self.log.states.find(state)) is None:
            raise InputError(f"State {state!r} is not in the log, which has {self.log.states!r}.")
        return position if self.study.layout.acts[position] else None

    def _at(self, position: int) -> StateAdvice:
        layout, (chosen, advantage) = self.study.layout, self.choices
        pairs = slice(layout.first_pair[position], layout.first_pair[position + 1])
        actions = list(map(self.log.actions.at, layout.pair_action[pairs].tolist()))
        tries, marks = self.study.whole.tries[pairs].tolist(), chosen[pairs].tolist()
        visits, change = sum(tries), True in marks
        index = marks.index(True) if change else tries.index(max(tries))
        logged = {action: n / visits for action, n in zip(actions, tries, strict=True)}
        return StateAdvice(
            self.log.states.at(position),
            change,
            actions[index],
            int(tries[index]),
            int(visits),
            float(advantage[pairs.start + index]) if change else 0.0,
            {actions[index]: 1.0} if change else logged,
            logged,
        )

    def ranked(self, skip: int = 0) -> Iterator[StateAdvice]:
        """Every state's advice: the changes by visits times advantage, and then the rest."""
        return map(self._at, self._ranking[skip:].tolist())

    @cached_property
    def _ranking(self) -> Ints:
        layout, (chosen, advantage) = self.study.layout, self.choices
        visits = self.study.whole.visits
        stake = visits * layout.by_state(chosen * advantage)
        order = np.lexsort((-visits, -stake, -layout.by_state(chosen)))
        return order[layout.acts[order]]

    def columns(self) -> dict[str, list[Any]]:
        """The policy as a table, with a row for each action that it may take, ranked by state."""
        layout, whole, (chosen, advantage) = self.study.layout, self.study.whole, self.choices
        chances, place = with_changes(whole, chosen), np.zeros(layout.n_states, int)
        place[self._ranking] = np.arange(len(self._ranking))
        pairs = np.flatnonzero(chances)
        pairs = pairs[place[layout.pair_state[pairs]].argsort(kind="stable")]
        return {
            "state": list(map(self.log.states.at, layout.pair_state[pairs].tolist())),
            "advice": np.where(chosen[pairs], "change", KEEP).tolist(),
            "action": list(map(self.log.actions.at, layout.pair_action[pairs].tolist())),
            "probability": chances[pairs].tolist(),
            "logged_probability": whole.behaviour[pairs].tolist(),
            "tried": whole.tries[pairs].astype(int).tolist(),
            "advantage": np.where(chosen, advantage, 0)[pairs].tolist(),
        }

    def to_frame(self) -> "pandas.DataFrame":
        """`columns` as a frame."""
        import pandas

        return pandas.DataFrame(self.columns())

    def add(self, source: Any, **reading: Any) -> "Advice":
        """New advice from this log and another, whose episodes count as new ones."""
        if not reading and not isinstance(source, Log):
            reading = self.options.reading
        return Advice(self.log + read_log(source, **reading), self.options)

    def start(self, settings: Any = "dyna-q", problem: Any = None, seed: int = 0) -> "Agent":
        """An agent that has been through the log, and can go on learning live.

        Without a `problem` it knows only the log's states, and takes only actions tried there.
        """
        from dynaq.offline.warm_start import started_agent

        return started_agent(self, settings, problem, seed)

    def summary(self) -> dict[str, Any]:
        """What was read, the verdict and its caveats, as plain data."""
        return summarize(self)

    def save(self, folder: PathLike) -> None:
        """Write policy.csv and report.html into `folder`."""
        from dynaq.plots.advice_report import write_advice

        write_advice(self, folder)

    def __str__(self) -> str:
        return "\n\n".join("\n".join(lines) for lines in paragraphs(self.summary()) if lines)

    def __repr__(self) -> str:
        low, high = self.gain_interval
        return (
            f"<Advice: {self.verdict}, gain {self.gain:.3g} ({low:.3g} to {high:.3g}), "
            f"{np.count_nonzero(self.choices.chosen):,} changes, gamma {self.gamma:g}>"
        )


class AdvisedPolicy(Mapping[Label, dict[Label, float]]):
    """Maps each state with logged decisions to {action: probability}."""

    def __init__(self, advice: Advice) -> None:
        self._advice, self._acts = advice, advice.study.layout.acts

    def __getitem__(self, state: Label) -> dict[Label, float]:
        position = self._advice.log.states.find(state)
        if position is None or not self._acts[position]:
            raise KeyError(state)
        return self._advice._at(position).policy

    def __iter__(self) -> Iterator[Label]:
        return map(self._advice.log.states.at, np.flatnonzero(self._acts).tolist())

    def __len__(self) -> int:
        return int(np.count_nonzero(self._acts))

    def __repr__(self) -> str:
        shown = ", ".join(f"{state!r}: {self[state]!r}" for state in islice(self, 4))
        return f"Policy({{{shown}{', ...' if len(self) > 4 else ''}}})"
