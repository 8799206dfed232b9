"""`mlconform list`."""

import json

import typer

from harness.cli.options import AsJson, Ids, Profiles, TargetFile


def list_cases(
    ids: Ids = None, target: TargetFile = None, profile: Profiles = None, as_json: AsJson = False
) -> None:
    """Show the catalog: what each case needs and creates."""
    from harness.core.cases.kinds import FAMILIES
    from harness.core.cases.selection import on_kinds
    from harness.plugin.chosen_target import choose_target
    from harness.plugin.request import Request, choose

    chosen_target = choose_target(target, None)
    named = choose(Request(ids or (), profile or ()), chosen_target)[0] if ids or profile else None
    cases = named or on_kinds(chosen_target.catalog, chosen_target.listed_kinds)
    if as_json:
        fields = ("title", "area", "summary", "needs", "creates", "accelerators", "opt_in", "alone")
        rows = [
            {"id": spec.variant_id}
            | {name: getattr(spec, name) for name in (*fields, "kind", "for_each_kind")}
            | {"scenario": spec.id}
            for spec in cases
        ]
        typer.echo(json.dumps(rows, indent=2))
        return
    for spec in cases:
        typer.echo(f"{spec.variant_id:<4} {spec.area:<10}{spec.title}")
        typer.echo(f"{'':15}needs: {', '.join(spec.needs) or 'nothing'}")
        if spec.for_each_kind and not spec.variant:
            others = (
                f"{spec.id}[{name}]" for name in FAMILIES[spec.for_each_kind].names() if name != spec.kind
            )
            typer.echo(f"{'':15}kind: {spec.kind}; also {' '.join(others) or 'no other'}")
        if spec.alone or spec.opt_in:
            when = "alone, when it is named" if spec.alone else f"when it is named, or with {spec.opt_in}"
            typer.echo(f"{'':15}runs: {when}")
        typer.echo(f"{'':15}creates: {', '.join(spec.creates) or 'nothing'}")
