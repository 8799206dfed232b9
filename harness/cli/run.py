"""`mlconform run`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from harness.cli.options import Context, Ids, Profiles, TargetFile
from harness.core.errors import UsageError


def run(
    ids: Ids = None,
    target: TargetFile = None,
    context: Context = None,
    profile: Profiles = None,
    workers: Annotated[
        str, typer.Option("-n", "--workers", metavar="N", help="Cases at once; `auto` follows the target.")
    ] = "1",
    repeat: Annotated[int, typer.Option(min=1, metavar="N", help="Run each case N times.")] = 1,
    strict: Annotated[bool, typer.Option("--strict", help="Fail on skip, known and not_checked.")] = False,
    keep: Annotated[bool, typer.Option("--keep", help="Leave what is created, unless it bills.")] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Default: a new folder in reports/.")
    ] = None,
    failed_in: Annotated[
        Path | None, typer.Option(metavar="RUN", help="Only what did not pass in RUN.")
    ] = None,
    shard: Annotated[str | None, typer.Option(metavar="K/N", help="Only part K of N of the cases.")] = None,
) -> None:
    """Run cases and write a report."""
    from harness.plugin.display.console import Console
    from harness.plugin.request import Request
    from harness.plugin.runner import Runner
    from harness.plugin.session.launch import run_cases
    from harness.report.views.terminal import summary

    if workers != "auto" and not workers.isdecimal():
        raise UsageError(f"-n {workers}: give a number of workers, or `auto`.")
    request = Request(ids or (), profile or (), target, context, failed_in, shard, repeat, strict, keep, out)
    console = Console(sys.stdout)
    runner = Runner(request, console)
    ready = runner.start()
    try:
        if ready:
            run_cases(runner, runner.capacity if workers == "auto" else int(workers))
    finally:
        report = runner.finish()
    for line in summary(report, runner.out):
        console.say(line)
    raise typer.Exit(report.exit_code)
