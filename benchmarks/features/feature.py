"""What a feature is, and how it gets its inputs."""

import inspect
from collections.abc import Callable
from typing import NamedTuple

_MAKERS = {}


class Size(NamedTuple):
    """The small and the usual `n`, and how much more time and memory ten times `n` must take."""

    unit: str
    small: int
    usual: int | None = None  # None where there is only one size.
    time: float = 10
    memory: float = 10

    def each(self):
        return [self.small, self.usual, 10 * self.usual] if self.usual else [self.small]


class Yardstick(NamedTuple):
    name: str
    job: Callable


class Feature(NamedTuple):
    """A job's parameters name its inputs, as a test's name its fixtures.

    An input is `n`, an empty `folder`, or what the `@given` function of that name makes. A
    yardstick may also ask for `done`, which is what the feature's job returned.
    """

    name: str
    size: Size
    job: Callable
    yardstick: Yardstick


def given(maker):
    if _MAKERS.setdefault(maker.__name__, maker) is not maker:
        raise ValueError(f"Two inputs are named {maker.__name__}.")
    return maker


def needs(job):
    parameters = inspect.signature(job).parameters.values()
    return [each.name for each in parameters if each.default is each.empty]


def inputs_of(job, made):
    """The arguments of `job`. Those that `made` lacks are made, and kept in it."""
    for name in needs(job):
        if name not in made:
            made[name] = _MAKERS[name](**inputs_of(_MAKERS[name], made))
    return {name: made[name] for name in needs(job)}
