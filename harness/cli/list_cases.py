"""`mlconform list`."""

import json

import typer

from harness.cli.options import AsJson, Ids, Profiles, TargetFile


def list_cases(
    ids: Ids = None, target: TargetFile = None, profile: Profiles = None, as_json: AsJson = False
) -> None:
    """Show the catalog: what each case needs and creates."""
    from harness.plugin.chosen_target import choose_target
    from harness.plugin.request import Request, choose

    cases, _ = choose(Request(ids or (), profile or ()), choose_target(target, None))
    if as_json:
        fields = ("id", "title", "area", "summary", "needs", "creates", "accelerators")
        typer.echo(json.dumps([{name: getattr(spec, name) for name in fields} for spec in cases], indent=2))
        return
    for spec in cases:
        typer.echo(f"{spec.id:<5}{spec.area:<10}{spec.title}")
        typer.echo(f"{'':15}needs: {', '.join(spec.needs) or 'nothing'}")
        typer.echo(f"{'':15}creates: {', '.join(spec.creates) or 'nothing'}")
