"""The `mlconform` command. One module a command; each parses, calls and prints."""

import atexit
import gc
import sys
import threading
from contextlib import suppress
from importlib import import_module

import typer

from harness import __version__
from harness.core.blame import blame
from harness.core.errors import UsageError
from harness.core.secrets import redact
from harness.core.support.output import guard_output

_COMMANDS = {
    "run": "platforms.run",
    "list": "platforms.list_cases",
    "doctor": "platforms.doctor",
    "preview": "platforms.preview",
    "check": "platforms.check",
    "export": "platforms.export",
    "explain": "platforms.explain",
    "plan": "platforms.plan",
    "init": "platforms.init",
    "images": "platforms.images",
    "snapshots": "local.snapshots",
    "report": "reports.report",
    "compare": "reports.compare",
    "submission": "reports.submission",
    "sign": "reports.sign",
    "verify": "reports.verify",
    "sweep": "platforms.sweep",
    "selfcheck": "local.selfcheck",
    "judge": "local.judge",
}


def _version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"mlconform {__version__}")
        raise typer.Exit


def _root(
    version: bool = typer.Option(False, "--version", callback=_version, help="Print the version."),
) -> None:
    """End-to-end conformance checks for ML platforms."""


def build_app(only: str | None = None) -> typer.Typer:
    """With `only`, the other commands are not imported."""
    app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback()(_root)
    for name, module in _COMMANDS.items():
        if only in (None, name):
            app.command(name)(getattr(import_module(f"harness.cli.{module}"), module.partition(".")[2]))
    if only in (None, "lab"):
        app.add_typer(import_module("harness.cli.local.lab").app, name="lab")
    return app


def _complain(error: BaseException) -> None:
    with suppress(OSError):
        typer.echo(f"mlconform: {redact(str(blame(error)))}", err=True)


def main() -> None:
    # Imports make many objects and no garbage. Collecting among them would add 0.3 s to every run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    command = next(iter(sys.argv[1:]), None)
    guard_output()
    threading.excepthook = lambda died: _complain(died.exc_value or died.exc_type())
    try:
        build_app(command if command in (*_COMMANDS, "lab") else None)(prog_name="mlconform")
    except KeyboardInterrupt:
        sys.exit(130)
    except SystemExit as ending:
        if isinstance(ending.__context__, typer.Abort):  # typer makes any EOFError that, and exits 1
            _complain(ending.__context__.__cause__ or ending.__context__)
            sys.exit(3)
        raise
    except Exception as error:
        _complain(error)
        sys.exit(2 if isinstance(error, UsageError) else 3)
