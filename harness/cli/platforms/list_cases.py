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

    chosen_target = choose_target(target, None)
    named = choose(Request(ids or (), profile or ()), chosen_target)[0] if ids or profile else None
    cases = named or chosen_target.catalog
    if as_json:
        fields = ("id", "title", "area", "summary", "needs", "creates", "accelerators", "opt_in", "alone")
        typer.echo(json.dumps([{name: getattr(spec, name) for name in fields} for spec in cases], indent=2))
        return
    for spec in cases:
        typer.echo(f"{spec.id:<5}{spec.area:<10}{spec.title}")
        typer.echo(f"{'':15}needs: {', '.join(spec.needs) or 'nothing'}")
        if spec.alone or spec.opt_in:
            when = "alone, when it is named" if spec.alone else f"when it is named, or with {spec.opt_in}"
            typer.echo(f"{'':15}runs: {when}")
        typer.echo(f"{'':15}creates: {', '.join(spec.creates) or 'nothing'}")
