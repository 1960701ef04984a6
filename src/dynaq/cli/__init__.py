"""The `dynaq` command. Each command imports what it needs when it runs, so that help is quick."""

import atexit
import gc
import importlib
import os
import signal
import sys
import threading

import typer

from dynaq.core.errors import InputError

COMMANDS = "learn", "solve", "evaluate", "plan", "search", "fit", "sweep", "figure", "lab", "list"

app = typer.Typer(
    help="Tabular reinforcement learning and planning.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for _name in COMMANDS:
    app.command(_name)(importlib.import_module(f"{__name__}.{_name}").command)

BAD_INPUT, INTERRUPTED = 2, 130
GRACE_SECONDS = 0.8


def main() -> None:
    # Numba makes many lasting objects, and collecting among them takes a fifth of a short command.
    gc.set_threshold(100_000, 50, 50)
    atexit.register(gc.freeze)
    handler = signal.getsignal(signal.SIGINT)
    if handler is signal.default_int_handler:
        signal.signal(signal.SIGINT, _interrupt)
    try:
        app(prog_name="dynaq")
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(BAD_INPUT)
    except SystemExit as stop:
        if stop.code == INTERRUPTED:
            _stop()
        raise
    finally:
        signal.signal(signal.SIGINT, handler)


def _interrupt(*_: object) -> None:
    # Python drops an exception that is raised inside a finalizer, so a timer backs this one up.
    threading.Timer(GRACE_SECONDS, _stop).start()
    raise KeyboardInterrupt


def _stop() -> None:
    print("Stopped.", file=sys.stderr, flush=True)
    os._exit(INTERRUPTED)  # A thread may be compiling, and Python would wait for it.
