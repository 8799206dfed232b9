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

    It also lists the steps that no fault breaks.
    Exits 1 if a fault went uncaught, and 3 if a clean run failed or could not be judged,
    or under CI=true if nothing was tested.
    """
    from harness.lab import Lab
    from harness.lab.needs import components_for
    from harness.lab.selfcheck import Trial, by_nodes, check
    from harness.plugin.chosen_target import ChosenTarget
    from harness.plugin.gate import under_ci
    from harness.plugin.request import Request, choose

    def show(trial: Trial) -> None:
        ran = (
            f"{trial.fault or '(clean)':<28}{trial.seconds:5.1f} s  " if trial.fault or trial.seconds else ""
        )
        typer.echo(f"{trial.outcome:<10}{trial.case:<{width}} {ran}{trial.detail}", err=as_json)

    chosen_target = ChosenTarget(None)
    cases, _ = choose(Request(ids or ()), chosen_target)
    trials, width = [], max(4, *(len(spec.names[-1] if spec.chosen_kind else spec.id) for spec in cases))
    # A fault may break what its case does not ask for, so the cluster comes with its standard add-ons.
    whole_cluster = ["cluster"] if any("cluster" in spec.sections for spec in cases) else []
    for nodes, group in by_nodes(Lab(), cases, fault or ()).items():
        with Lab().use([*whole_cluster, *components_for(group)], say=say, nodes=nodes):
            for trial in check(Lab(), group, fault or (), out):
                show(trial)
                trials.append(trial)
    outcomes = [trial.outcome for trial in trials]
    if as_json:
        typer.echo(json.dumps([asdict(trial) for trial in trials], indent=2))
    else:
        typer.echo(", ".join(f"{outcomes.count(name)} {name}" for name in dict.fromkeys(outcomes)))
    if "missed" in outcomes or "broken" in outcomes:
        raise typer.Exit(1 if "missed" in outcomes else 3)
    if "passed" not in outcomes and "caught" not in outcomes:
        typer.echo("Nothing was tested: no case passed on this lab, and no fault was caught.", err=True)
        raise typer.Exit(3 if under_ci() else 0)
