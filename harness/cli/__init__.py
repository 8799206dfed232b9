"""The `mlconform` command. One module a command; each parses, calls and prints."""

import atexit
import gc
import io
import sys
from importlib import import_module

import typer

from harness import __version__
from harness.start_up import quicken

_COMMANDS = {
    "run": "platforms.run",
    "list": "platforms.list_cases",
    "doctor": "platforms.doctor",
    "preview": "platforms.preview",
    "check": "platforms.check",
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


def main() -> None:
    command = next(iter(sys.argv[1:]), None)
    quicken()
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a platform's words may not fit the locale
    from harness.core.errors import Inconclusive, UsageError
    from harness.core.secrets import redact

    try:
        build_app(command if command in (*_COMMANDS, "lab") else None)(prog_name="mlconform")
    except (UsageError, Inconclusive) as error:
        typer.echo(f"mlconform: {redact(str(error))}", err=True)
        sys.exit(2 if isinstance(error, UsageError) else 3)
