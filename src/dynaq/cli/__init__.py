"""The `dynaq` command. Each command imports what it needs when it runs, so that help is quick."""

import importlib
import os
import pkgutil
import sys

import typer

from dynaq.core.errors import InputError

app = typer.Typer(
    help="Tabular reinforcement learning and planning.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for _module in pkgutil.iter_modules(__path__):
    if command := getattr(importlib.import_module(f"{__name__}.{_module.name}"), "command", None):
        app.command(_module.name)(command)

BAD_INPUT, INTERRUPTED = 2, 130


def main() -> None:
    try:
        app(prog_name="dynaq")
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(BAD_INPUT)
    except SystemExit as stop:
        if stop.code == INTERRUPTED:
            print("Stopped.", file=sys.stderr, flush=True)
            os._exit(INTERRUPTED)  # A thread may be compiling, and Python would wait for it.
        raise
