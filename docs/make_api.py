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
#: How the layers use a problem. Users have no need of these.
INTERNAL = {"worlds", "legal_actions", "legal_action", "known_legal", "pair", "pairs_of", "is_for"}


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


def markdown(docstring: str) -> str:
    """NumPy-style terms become a list, and examples a block."""
    blocks = []
    for block in inspect.cleandoc(docstring).split("\n\n"):
        block = re.sub(r"^\w+\n-+\n", "", block)
        if block.startswith(">>>"):
            block = f"```text\n{block}\n```"
        elif "\n    " in block:
            block = re.sub(r"^(\S.*)\n    ", r"- `\1`: ", block, flags=re.M).replace("\n    ", " ")
        blocks.append(block)
    return "\n\n".join(blocks)


def unlisted_bases(cls) -> list[type]:
    """The class, and those of its bases that have no entry of their own."""
    listed = [getattr(dq, name) for name in dq.__all__]
    theirs = {each for base in cls.__mro__[1:] if base in listed for each in base.__mro__}
    return [base for base in cls.__mro__ if base not in theirs and "dynaq" in base.__module__]


def members(cls):
    found = {name: each for base in unlisted_bases(cls)[::-1] for name, each in vars(base).items()}
    for name, member in found.items():
        is_property = isinstance(member, property | cached_property)
        is_method = inspect.isfunction(member) or isinstance(member, classmethod | staticmethod)
        about = (is_property or is_method) and inspect.cleandoc(member.__doc__ or "")
        if about and not name.startswith("_") and name not in INTERNAL:
            shown = name if is_property else name + signature(getattr(cls, name))
            prose = " ".join(about.partition("\n\n>>>")[0].partition("\n\nParameters")[0].split())
            yield f"- `.{shown}`: {prose}"


def entry(name: str) -> str:
    thing = getattr(dq, name)
    blocks = [
        f"### {name}",
        f"`dq.{name}{'' if getattr(thing, '_is_protocol', False) else signature(thing)}`",
        markdown(thing.__doc__),
    ]
    if inspect.isclass(thing):
        for base in unlisted_bases(thing)[1:]:
            shared = inspect.cleandoc(base.__doc__ or "").split("\n\n")
            blocks += [markdown(f"\n{each}") for each in shared if "\n---" in each]
        # Settings are used whole, and their methods are the library's own business.
        if not hasattr(thing, "field_names"):
            blocks.append("\n".join(members(thing)))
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
