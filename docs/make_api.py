"""Writes api.md from the docstrings of the public names: `python docs/make_api.py`."""

import dataclasses
import inspect
import re
from functools import cached_property
from itertools import groupby
from pathlib import Path

import dynaq as dq

PAGE = Path(__file__).with_name("api.md")
SECTIONS = {
    "Problems": ("mdp", "problems"),
    "Exact solving": ("solvers",),
    "Agents": ("agents",),
    "Behaviour and schedules": ("policies", "schedules"),
    "Models and planning": ("planning",),
    "Search": ("lookahead",),
    "Runs and experiments": ("experiments",),
    "Logs": ("offline",),
    "Pictures": ("plots", "lab"),
    "Parts and errors": ("core", "updates", "values"),
}


def signature(thing) -> str:
    """Without annotations, which the docstrings explain better."""
    if dataclasses.is_dataclass(thing) or inspect.isclass(thing):
        if hasattr(thing, "_fields"):
            return f"({', '.join(thing._fields)})"
        thing = thing.__init__
    if not inspect.isfunction(thing) and not inspect.ismethod(thing):
        return ""
    plain = [
        each.replace(annotation=each.empty)
        for each in inspect.signature(thing).parameters.values()
        if each.name != "self"
    ]
    return re.sub(r"<[^<>]*>", "...", str(inspect.Signature(plain)))


def members(cls):
    for name, member in vars(cls).items():
        is_property = isinstance(member, property | cached_property)
        is_method = inspect.isfunction(member) or isinstance(member, classmethod)
        if not name.startswith("_") and (is_property or is_method) and member.__doc__:
            shown = name if is_property else name + signature(getattr(cls, name))
            summary = inspect.cleandoc(member.__doc__).split("\n\n")[0].replace("\n", " ")
            yield f"- `{shown}`: {summary}"


def entry(name: str) -> str:
    thing = getattr(dq, name)
    summary, _, rest = inspect.cleandoc(thing.__doc__).partition("\n\n")
    # Settings are used whole, and their methods are the library's own business.
    has_members = inspect.isclass(thing) and not hasattr(thing, "field_names")
    blocks = [
        f"### {name}",
        f"`dq.{name}{'' if getattr(thing, '_is_protocol', False) else signature(thing)}`",
        summary,
        rest and f"```text\n{rest}\n```",
        has_members and "\n".join(members(thing)),
    ]
    return "\n\n".join(filter(None, blocks))


def page() -> str:
    titles = {package: title for title, packages in SECTIONS.items() for package in packages}

    def section(name: str) -> str:
        return titles[getattr(dq, name).__module__.split(".")[1]]

    names = sorted(dq.__all__, key=lambda name: (list(SECTIONS).index(section(name)), name.lower()))
    blocks = ["# API reference", "Made from the docstrings by `python docs/make_api.py`."]
    for title, group in groupby(names, section):
        blocks += [f"## {title}", *map(entry, group)]
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
