"""Arguments and options that several commands share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from harness.core import paths
from harness.core.cases.catalog import load_catalog
from harness.core.errors import UsageError


def _complete_case(typed: str) -> list[tuple[str, str]]:
    catalog = load_catalog(folder / "cases" for folder in paths.data_folders())
    choices = {spec.id: spec.title for spec in catalog} | {spec.area: "area" for spec in catalog}
    return [(name, about) for name, about in choices.items() if name.startswith(typed)]


Ids = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[IDS]...", help="Ids, ranges (C8-C13) or areas. Default: all.", autocompletion=_complete_case
    ),
]
TargetFile = Annotated[
    str | None,
    typer.Option(
        "--target", metavar="FILE", help="The target, or `lab`. Default: MLCONFORM_TARGET, mlconform.yaml."
    ),
]
Context = Annotated[
    str | None, typer.Option("--context", metavar="NAME", help="The cluster's kubeconfig context.")
]
Profiles = Annotated[
    list[str] | None,
    typer.Option(
        "--profile",
        metavar="NAME",
        help="smoke, cluster, hosted, acceptance, ai-conformance, hardware, or one of the target's.",
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def say(line: str) -> None:
    """Progress goes to standard error, so that standard output can be piped."""
    typer.echo(line, err=True)


@contextmanager
def writing(path: Path, remedy: str) -> Iterator[None]:
    """A path that the user named and that cannot be written is a usage error."""
    try:
        yield
    except OSError as error:
        raise UsageError(f"{error.filename or path}: cannot be written: {error.strerror}. {remedy}") from None
