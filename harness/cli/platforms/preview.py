"""`mlconform preview`."""

from pathlib import Path
from typing import Annotated

import typer

from harness.cli.options import Context, Ids, TargetFile, say
from harness.core.errors import UsageError
from harness.core.secrets import redact


def preview(
    ids: Ids = None,
    target: TargetFile = None,
    context: Context = None,
    server: Annotated[
        bool, typer.Option("--server", help="Also have the server check it in a dry run.")
    ] = False,
) -> None:
    """Print what cases would submit, and create nothing."""
    from harness.core.errors import Failure
    from harness.core.ownership.ledger import Ledger
    from harness.core.ownership.names import new_run_id
    from harness.core.run import Run
    from harness.drivers import open_drivers, probe, sections_of
    from harness.plugin.chosen_target import LAB_NOTICE, choose_target
    from harness.plugin.request import Request, choose

    if not ids:
        raise UsageError("Name the cases to preview, such as `mlconform preview C12`.")
    chosen_target = choose_target(target, context)
    cases, _ = choose(Request(ids), chosen_target)
    if chosen_target.by_default:
        say(LAB_NOTICE)
    with chosen_target.ready(cases, say, build_images=False) as ready:
        drivers = open_drivers(ready, sections_of(cases))
        missing = [section for section in sections_of(cases) if section not in drivers]
        if missing and chosen_target.target:
            raise UsageError(f"The target has no {missing[0]} section, so there is nothing to preview.")
        found, run_id = probe(cases, drivers), new_run_id()
        run = Run(run_id, ready, Ledger(run_id), Path(), {c.name: c for c in found.capabilities}, found.facts)
        run.blockers = found.blockers
        for spec in cases:
            typer.echo(f"# {spec.variant_id}: {spec.title}")
            for section in sections_of([spec]):
                if section in missing:
                    typer.echo(f"# The lab starts its {section} only for a run.")
                    continue
                try:
                    typer.echo(redact(drivers[section].preview(spec, run, server=server)), nl=False)
                except Failure as refusal:
                    say(redact(str(refusal)))
                    raise typer.Exit(1) from None
