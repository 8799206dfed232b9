"""`mlconform run`."""

import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from harness.cli.options import Context, Ids, Profiles
from harness.core.errors import UsageError


def run(
    ids: Ids = None,
    targets: Annotated[
        list[str] | None,
        typer.Option(
            "--target",
            metavar="FILE",
            help="The target, or `lab`; repeat it for a fleet. Default: MLCONFORM_TARGET, mlconform.yaml.",
        ),
    ] = None,
    context: Context = None,
    profile: Profiles = None,
    workers: Annotated[
        str, typer.Option("-n", "--workers", metavar="N", help="Cases at once; `auto` follows the target.")
    ] = "1",
    repeat: Annotated[int, typer.Option(min=1, metavar="N", help="Run each case N times.")] = 1,
    retry: Annotated[
        int, typer.Option(min=0, metavar="N", help="Run what failed or erred again, up to N times.")
    ] = 0,
    strict: Annotated[
        bool, typer.Option("--strict", help="Fail on skip, known, not_checked and flaky.")
    ] = False,
    keep: Annotated[bool, typer.Option("--keep", help="Leave what is created, unless it bills.")] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Default: a new folder in reports/.")
    ] = None,
    failed_in: Annotated[
        Path | None,
        typer.Option(metavar="RUN", help="Only what did not pass in RUN. With --profile, its passes count."),
    ] = None,
    shard: Annotated[str | None, typer.Option(metavar="K/N", help="Only part K of N of the cases.")] = None,
    site: Annotated[
        str | None, typer.Option(metavar="NAME", help="On the lab: stage this kind of real cluster.")
    ] = None,
) -> None:
    """Run cases and write a report."""
    from harness.plugin.display.console import Console
    from harness.plugin.fleet import FleetRun
    from harness.plugin.request import Request
    from harness.plugin.runner import Runner
    from harness.plugin.session.launch import run_cases
    from harness.report import github
    from harness.report.views.terminal import summary

    if workers != "auto" and not workers.isdecimal():
        raise UsageError(f"-n {workers}: give a number of workers, or `auto`.")
    selection = Request(ids or (), profile or (), targets[0] if targets else None, context, failed_in, shard)
    request = replace(selection, repeat=repeat, retry=retry, strict=strict, keep=keep, out=out, site=site)
    console = Console(sys.stdout)
    if targets and len(targets) > 1:
        raise typer.Exit(FleetRun(request, targets, console).run(workers))
    runner = Runner(request, console)
    ready = runner.start()
    try:
        with suppress(KeyboardInterrupt):
            while ready:
                run_cases(runner, runner.capacity if workers == "auto" else int(workers))
                ready = runner.retry()
    except Exception as error:
        runner.broke(error)
    finally:
        report = runner.finish()
    for line in summary(report, runner.out):
        console.say(line)
    with suppress(OSError):  # as in the console, a full disk must not change the exit code
        github.annotate(github.of_left_out(report))
    raise typer.Exit(report.exit_code)
