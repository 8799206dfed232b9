"""`mlconform verify`: check a run's folder against its signature."""

from pathlib import Path
from typing import Annotated

import typer

from harness.core.errors import UsageError


def verify(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A folder that `sign` has signed.")],
    key: Annotated[Path, typer.Option(metavar="FILE", help="The signer's public key, in PEM.")],
) -> None:
    """Name every file that was changed, added or removed since a run was signed. Exits 1 if there is one."""
    from harness.signing.envelope import verify_folder

    if not run.exists():
        raise UsageError(f"{run}: does not exist. Give the folder that was signed.")
    found = verify_folder(run if run.is_dir() else run.parent, key)
    if found.problems:
        typer.echo("\n".join([*found.problems, f"{run} is not what was signed."]))
        raise typer.Exit(1)
    typer.echo(f"All {found.files} files of run {found.predicate['run_id']} are as they were signed.")
    typer.echo(f"The run's outcome: {found.predicate['outcome']}")
