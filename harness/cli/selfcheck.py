"""`mlconform selfcheck`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from harness.cli.options import AsJson, Ids, say


def selfcheck(
    ids: Ids = None,
    fault: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this fault.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Keep each run's report here.")] = None,
    as_json: AsJson = False,
) -> None:
    """On the lab: show that each case passes, and fails when the platform is broken.

    Exits 1 if a fault went uncaught, and 3 if a clean run failed or could not be judged.
    """
    from harness.lab import Lab
    from harness.lab.selfcheck import Trial, check
    from harness.plugin.request import Request, choose
    from harness.plugin.subject import Subject

    def show(trial: Trial) -> None:
        line = f"{trial.outcome:<9}{trial.case:<5}{trial.fault or '(clean)':<28}{trial.seconds:5.1f} s  {trial.detail}"
        typer.echo(line, err=as_json)

    subject = Subject(None)
    cases, _ = choose(Request(ids or ()), subject)
    trials = []
    with subject.ready(cases, say):
        for trial in check(Lab(), cases, fault or (), out):
            show(trial)
            trials.append(trial)
    outcomes = [trial.outcome for trial in trials]
    if as_json:
        typer.echo(json.dumps([asdict(trial) for trial in trials], indent=2))
    else:
        typer.echo(", ".join(f"{outcomes.count(name)} {name}" for name in dict.fromkeys(outcomes)))
    raise typer.Exit(1 if "missed" in outcomes else 3 if "broken" in outcomes else 0)
