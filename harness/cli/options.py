"""Arguments and options that several commands share."""

from typing import Annotated

import typer


def _complete_case(typed: str) -> list[tuple[str, str]]:
    from harness.core import paths
    from harness.core.cases.catalog import load_catalog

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
