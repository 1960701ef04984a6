"""Finding what is wrong with a user's simulator before it spoils a search."""

from typing import Any

import numpy as np

from dynaq.core.errors import InputError, whole
from dynaq.core.kernels import kernel
from dynaq.core.random import Random, streams
from dynaq.lookahead.compiled_simulators import CompiledSubject
from dynaq.lookahead.playouts import Playout, Worthless
from dynaq.lookahead.python_simulators import PythonSubject
from dynaq.lookahead.sources import subject_of
from dynaq.lookahead.states import State
from dynaq.lookahead.subjects import Subject
from dynaq.mdp.labels import Label


def check_simulator(
    simulator: Any, state: Label = None, *, episodes: int = 20, steps: int = 200, seed: int = 0
) -> None:
    """Play random episodes of at most `steps` steps, and raise an InputError at the first fault.

    It finds missing methods, malformed or infinite results, states with no action, actions listed
    twice, a step that changes its state, randomness from elsewhere than `random`, and, for a
    part, code that does not compile.
    """
    seed, steps = whole("seed", seed, 0, 2**128), whole("steps", steps, 1)
    subject, state = subject_of(simulator, state, seed)
    random = streams(seed).evaluation
    for _ in range(whole("episodes", episodes, 1)):
        root = subject.start(random) if state is None else subject.entered(state)
        subject.acting(root)
        walk(subject, root, steps, random, repeatable=True)
    if isinstance(subject, CompiledSubject):
        playout = Playout(subject.dynamics, subject.random_play(), Worthless(), 1.0, steps)
        try:
            _play_out(playout, root, random)
        except Exception as error:
            raise subject.explained(error) from error


@kernel
def _play_out(playout: Playout, state: State, random: Random) -> float:
    return playout.value(state, playout.depth, random)


@np.errstate(over="ignore")
def walk(subject: Subject, root: State, steps: int, random: Random, repeatable: bool) -> None:
    """Check one random episode. With `repeatable`, a step must depend only on its arguments."""
    if isinstance(subject, PythonSubject):
        _walk_python(subject, subject.held(root), steps, repeatable)
    elif isinstance(subject, CompiledSubject):
        _walk_compiled(subject, root, steps, random, repeatable)


def _walk_python(subject: PythonSubject, held: Any, steps: int, repeatable: bool) -> None:
    for _ in range(steps):
        before, actions = subject.contents(held), list(subject.actions(held))
        if not actions:
            raise subject.stranded(held)
        _check_distinct(subject, held, actions, len(set(map(subject.number_of, actions))))
        subject.turn(held)
        action, shown = subject.random.choice(actions), repr(held)
        luck = subject.random.getstate() if repeatable or subject.deterministic else ()
        after, reward, terminated = subject.sampled(subject.own(held), action)
        if subject.contents(held) != before:
            raise InputError(
                f"{subject.name}.step({shown}, {action!r}) changed the state that it was given, to "
                f"{held!r}. Return a new state, or define copy(state) to make a full copy."
            )
        if repeatable and not hasattr(subject.simulator, "original"):
            subject.random.setstate(luck)
            again, *rest = subject.sampled(subject.own(held), action)
            if subject.contents(again) != subject.contents(after) or rest != [reward, terminated]:
                raise _unrepeatable(subject, held, action)
        if subject.deterministic and subject.random.getstate() != luck:
            raise InputError(
                f"{subject.name} says that it is deterministic, but step({shown}, {action!r}) drew "
                "from `random`."
            )
        if terminated:
            return
        held = after


def _walk_compiled(
    subject: CompiledSubject, state: State, steps: int, random: Random, repeatable: bool
) -> None:
    for _ in range(steps):
        actions = list(subject.legal(state))
        count = subject.dynamics.n_actions(state)
        _check_distinct(subject, state, actions, count)
        subject.dynamics.turn(state)
        action, twin = actions[random.below(count)], Random(random.state.copy())
        step = subject.step(state, action, random)
        if repeatable and subject.step(state, action, twin) != step:
            raise _unrepeatable(subject, state, action)
        state, _, terminated = step
        if terminated:
            return


def _check_distinct(subject: Subject, state: Any, actions: list[Label], count: int) -> None:
    if len(actions) != count:
        raise InputError(f"{subject.name} lists an action twice in state {state!r}.")


def _unrepeatable(subject: Subject, state: Any, action: Label) -> InputError:
    return InputError(
        f"{subject.name}.step({state!r}, {action!r}) gave two results for the same draws, so no "
        "seed could repeat a search. Draw only from the `random` that it is given, and keep all "
        "that changes in the state."
    )
