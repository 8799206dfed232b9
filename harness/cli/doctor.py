"""`mlconform doctor`."""

import json
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import asdict
from typing import Annotated, Any

import typer

from harness.cli.options import AsJson, Context, Ids, Profiles, TargetFile, say
from harness.core.secrets import redact_all


def doctor(
    ids: Ids = None,
    target: TargetFile = None,
    context: Context = None,
    profile: Profiles = None,
    rbac: Annotated[bool, typer.Option("--rbac", help="Print the smallest role for these cases.")] = False,
    as_json: AsJson = False,
) -> None:
    """Read-only: show what the platform has, and which cases would run.

    Exits 3 if a case could not be judged, and 1 if one would fail on a capability.
    """
    from harness.core.verdicts import blocker, verdict_of
    from harness.drivers import open_drivers, probe, sections_of, slots_for
    from harness.plugin.chosen_target import LAB_NOTICE, choose_target
    from harness.plugin.request import Request, choose

    chosen_target = choose_target(target, context)
    cases, _ = choose(Request(ids or (), profile or ()), chosen_target)
    if rbac:
        from harness.kube.driver import ClusterDriver
        from harness.kube.preflight.permissions import needs_discovery, role_for

        settings, routes = chosen_target.target.cluster if chosen_target.target else None, None
        with ExitStack() as lab:
            if needs_discovery(cases, settings):
                routes = ClusterDriver(
                    lab.enter_context(chosen_target.ready(cases, say, build_images=False))
                ).routes
            typer.echo(role_for(cases, settings, routes), nl=False)
        return
    if chosen_target.by_default:
        say(LAB_NOTICE)
    with chosen_target.ready(cases, say, build_images=False) as ready:
        drivers = open_drivers(ready, sections_of(cases))
        found = probe(cases, drivers)
        slots = slots_for(cases, drivers, found=found)
    known = {capability.name: capability for capability in found.capabilities}
    blocked = {slot.id: blocker(slot, ready, known, found.blockers) for slot in slots}
    outlook = [
        {"id": name, "would": verdict_of(why) if why else "run", "reason": str(why or "")}
        for name, why in blocked.items()
    ]
    diagnosis = redact_all(
        {
            "target": ready.name,
            "identity": found.identity,
            "versions": found.versions,
            "stand_ins": ready.stand_ins,
            "capabilities": [asdict(capability) for capability in found.capabilities],
            "warnings": found.warnings,
            "cases": outlook,
        }
    )
    typer.echo(json.dumps(diagnosis, indent=2) if as_json else "\n".join(_in_words(diagnosis)))
    would = {case["would"] for case in outlook}
    raise typer.Exit(1 if "fail" in would else 3 if "error" in would else 0)


def _in_words(diagnosis: dict[str, Any]) -> Iterator[str]:
    yield f"Target: {diagnosis['target']}"
    yield from (
        f"  {name}: {value}" for key in ("identity", "versions") for name, value in diagnosis[key].items()
    )
    yield from (f"  stand-in: {sentence}" for sentence in diagnosis["stand_ins"].values())
    yield "\nCapabilities"
    for found in diagnosis["capabilities"]:
        version = f"{found['version']}: " if found["version"] else ""
        yield f"  {found['state']:<8}{found['name']:<32}{version}{found['evidence']}"
    yield from (f"\nWarning: {warning}" for warning in diagnosis["warnings"])
    groups: dict[tuple[str, str], list[str]] = {}
    for case in diagnosis["cases"]:
        groups.setdefault((case["would"], case["reason"]), []).append(case["id"])
    for (would, reason), ids in groups.items():
        yield f"\nWould {would}: {' '.join(ids)}" + (f"\n  {reason}" if reason else "")
