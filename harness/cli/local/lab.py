"""`mlconform lab`: keep a lab running between runs."""

import shlex
from typing import Annotated

import typer

from harness.cli.options import say
from harness.core.errors import UsageError
from harness.lab import Lab, Started
from harness.lab.sites import NO_SITE, SITES
from harness.lab.supervisor.part import PARTS, STACKS

_ABOUT_STACKS = f"The controllers' versions: {', '.join(STACKS)}."

app = typer.Typer(help="Keep the local lab running between runs.", no_args_is_help=True)


@app.command()
def up(
    only: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help=f"Start just this, and what it needs: {', '.join(PARTS)}, or any other component.",
        ),
    ] = None,
    stack: Annotated[str, typer.Option(help=_ABOUT_STACKS)] = STACKS[0],
    extra: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Also load an image that is built on demand: torch."),
    ] = None,
    nodes: Annotated[
        int | None, typer.Option(metavar="N", help="The number of nodes. Default: 2, or 0 without root.")
    ] = None,
    site: Annotated[
        str | None,
        typer.Option(metavar="NAME", help=f"Stage a kind of real cluster: {', '.join(SITES)}, or {NO_SITE}."),
    ] = None,
) -> None:
    """Start the lab and keep it until `lab down`."""
    target = Lab().up(only or None, stack, extra or (), say, nodes=nodes, site=site)
    typer.echo(f"The lab is up. Its target is {target}")
    typer.echo('For kubectl and pytest: eval "$(mlconform lab env)"')


@app.command()
def down() -> None:
    """Stop the lab, even under a run that uses it."""
    Lab().down()
    typer.echo("The lab is down.")


@app.command()
def stop_node(node: Annotated[str, typer.Argument(help="Such as node-2.")]) -> None:
    """Cut a node off, and kill its kubelet and its pods, as a loss of power would."""
    _with_cluster().control("cluster", "stop_node", node=node)
    typer.echo(f"{node} is off.")


@app.command()
def start_node(node: Annotated[str, typer.Argument(help="Such as node-2.")]) -> None:
    """Start a node again, and wait until it is ready."""
    _with_cluster().control("cluster", "start_node", node=node)
    typer.echo(f"{node} is ready.")


def _with_cluster() -> Lab:
    if not (lab := Lab()).started("cluster"):
        raise UsageError("The lab's cluster is not up. Start it with `mlconform lab up`.")
    return lab


@app.command()
def status() -> None:
    """Show each part's state. Exits 1 if no part is up or one is broken."""
    lab = Lab()
    parts = lab.status()
    for part in parts:
        info = (lab.started(part.name) or Started()).info
        versions = info.get("versions", {})
        remarks = [
            *(["kept"] if part.kept else []),
            *(["in use"] if part.in_use else []),
            *(f"{name} {version}" for name, version in versions.items()),
            *(name for name in info.get("add_ons", {}) if name not in versions),
            *([f"the site {info['site']}"] if "site" in info else []),
            *(f"switch {name} is on" for name in part.switches),
            *(f"{name} has died (see {part.logs / name}.log)" for name in part.dead),
        ]
        typer.echo(f"{part.name:<10}{part.state:<10}{', '.join(remarks)}".rstrip())
    states = {part.state for part in parts}
    if "up" not in states or "broken" in states:
        raise typer.Exit(1)


@app.command()
def env() -> None:
    """Print the exports that point mlconform and kubectl at the lab."""
    lab = Lab()
    if not lab.is_up():
        raise UsageError("The lab is not up. Start it with `mlconform lab up`.")
    typer.echo(f"export MLCONFORM_TARGET={shlex.quote(str(lab.target_file))}")
    if lab.started("cluster"):
        typer.echo(f"export KUBECONFIG={shlex.quote(str(lab.kubeconfig))}")
