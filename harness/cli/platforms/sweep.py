"""`mlconform sweep`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import typer

from harness.cli.options import Context, TargetFile
from harness.core.errors import UsageError
from harness.core.ownership.names import is_run_id

if TYPE_CHECKING:
    from harness.core.target import Target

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
    from harness.core.ownership.ledger import all_ledgers
    from harness.core.ownership.sweep import dead_with_entries

    if run and not is_run_id(run):
        raise UsageError(f"--run {run}: that is not a run's id. `mlconform sweep` lists them.")
    complete = all([_sweep(one, run, yes) for one in _targets(target, context)])  # noqa: C419 - sweep them all
    for ledger in dead_with_entries(all_ledgers()) if yes else []:
        if run in (None, ledger.run_id):
            scopes = ", ".join(sorted({entry.scope for entry in ledger.outstanding()}))
            typer.echo(
                f"Run {ledger.run_id} still lists things in {scopes}. Sweep with the target that reaches them."
            )
    raise typer.Exit(0 if complete else 3)


def _targets(named: str | None, context: str | None) -> list[Target]:
    """The named target; with none named, a running lab and the targets of dead runs' ledgers."""
    from harness.core.ownership.ledger import all_ledgers
    from harness.core.ownership.sweep import dead_with_entries
    from harness.core.target import load_target
    from harness.lab import Lab
    from harness.plugin.chosen_target import choose_target

    chosen_target, lab = choose_target(named, context), Lab()
    if chosen_target.target:
        return [chosen_target.target]
    files = [lab.target_file] if lab.is_up() else []
    for ledger in dead_with_entries(all_ledgers()) if chosen_target.by_default else []:
        if (file := ledger.target_file) and file != lab.target_file and file.exists():
            files.append(file)
    if not files:
        typer.echo("The lab is down and no other target is known. Name one with --target or --context.")
    return [load_target(file) for file in dict.fromkeys(files)]


def _sweep(target: Target, only: str | None, remove: bool) -> bool:
    from harness.core.ownership.ledger import all_ledgers
    from harness.core.ownership.sweep import Standing, find_strays, remove_strays
    from harness.drivers import open_drivers

    drivers, ledgers = open_drivers(target, target.sections), all_ledgers()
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
