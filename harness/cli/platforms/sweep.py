"""`mlconform sweep`."""

from collections.abc import Mapping
from typing import Annotated

import typer

from harness.cli.options import Context, TargetFile
from harness.core.driver import Driver
from harness.core.errors import UsageError
from harness.core.ownership.ledger import all_ledgers
from harness.core.ownership.names import is_run_id
from harness.core.ownership.sweep import Standing, dead_with_entries, find_strays, remove_strays
from harness.core.target import Target, load_target

_WHY = {
    "dead": "its run is dead",
    "expired": "it has expired",
    "unsure": "its run may be live; remove it with --run",
    "live": "its run is live",
    "handed_over": "it stays: something that mlconform did not make needs it",
}


def sweep(
    target: TargetFile = None,
    context: Context = None,
    run: Annotated[
        str | None, typer.Option(metavar="ID", help="Only this run's, even if it may be live.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Remove them.")] = False,
) -> None:
    """List what dead runs left behind; --yes removes it.

    Exits 3 if a listing failed or something would not go.
    """
    from harness.drivers import open_drivers
    from harness.lab import Lab
    from harness.plugin.chosen_target import choose_target

    if run and not is_run_id(run):
        raise UsageError(f"--run {run}: that is not a run's id. `mlconform sweep` lists them.")
    chosen, lab = choose_target(target, context), Lab()
    files = [lab.target_file] if not chosen.target and lab.is_up() else []
    # With no target named, those of dead runs are swept too.
    for ledger in dead_with_entries(all_ledgers()) if chosen.by_default else []:
        if (file := ledger.target_file) and file != lab.target_file and file.exists():
            files.append(file)
    if not (targets := [chosen.target] if chosen.target else list(map(load_target, dict.fromkeys(files)))):
        typer.echo("The lab is down and no other target is known. Name one with --target or --context.")
    complete = [_sweep(one, open_drivers(one, one.sections), run, yes) for one in targets]
    for ledger in dead_with_entries(all_ledgers()) if yes else []:
        if run in (None, ledger.run_id):
            scopes = ", ".join(sorted({entry.scope for entry in ledger.outstanding()}))
            typer.echo(
                f"Run {ledger.run_id} still lists things in {scopes}. Sweep with the target that reaches them."
            )
    raise typer.Exit(0 if all(complete) else 3)


def _sweep(target: Target, drivers: Mapping[str, Driver], only: str | None, remove: bool) -> bool:
    ledgers = all_ledgers()
    found = find_strays(drivers, ledgers)
    strays = [stray for stray in found.strays if only in (None, stray.run_id)]
    removable = {Standing.DEAD, Standing.EXPIRED, *([Standing.UNSURE] if only else [])}
    doomed = [stray for stray in strays if stray.standing in removable]
    for stray in strays:
        typer.echo(f"{stray.run_id}  {stray.entry}  ({_WHY[stray.standing]})")
    handed_over = [stray for stray in strays if stray.standing is Standing.HANDED_OVER]
    # What is handed over stays, and only leaves its ledger.
    left = remove_strays(doomed + handed_over, drivers, ledgers) if remove else []
    for line in found.problems + [f"LEFT BEHIND: {item.entry}: {item.reason}" for item in left]:
        typer.echo(line)
    if remove:
        stuck = {item.entry.key for item in left}
        typer.echo(f"{target.name}: removed {len(doomed) - len(stuck)} of {len(doomed)}.")
    else:
        typer.echo(f"{target.name}: {len(doomed)} to remove." + (" Add --yes to do it." if doomed else ""))
    return not left and not found.problems
