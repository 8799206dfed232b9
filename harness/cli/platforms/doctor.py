"""`mlconform doctor`."""

import json
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import asdict
from typing import Annotated, Any

import typer

from harness.cli.options import AsJson, Context, Ids, Profiles, TargetFile, say
from harness.core.cases.catalog import CaseSpec
from harness.core.secrets import redact_all
from harness.core.target import Target
from harness.report.text import wrapped

MOST_VARIANTS = 6


def doctor(
    ids: Ids = None,
    target: TargetFile = None,
    context: Context = None,
    profile: Profiles = None,
    rbac: Annotated[bool, typer.Option("--rbac", help="Print the smallest role for these cases.")] = False,
    as_json: AsJson = False,
) -> None:
    """Read-only: show what the platform has, which cases would run, and any mistake in a limit or a waiver.

    Exits 2 on such a mistake, 1 if a case would fail on a capability, and 3 if one could not be judged.
    """
    from harness.core.verdicts import blocker, parts_of, stand_ins_among, verdict_of
    from harness.drivers import executions_of, open_drivers, probe, sections_of
    from harness.plugin.chosen_target import LAB_NOTICE, choose_target
    from harness.plugin.contract import stand_ins_to_name
    from harness.plugin.mistakes import mistakes_in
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
    if (own := chosen_target.target) and not ids and not profile:
        cases = [spec for spec in cases if _concerns(spec, own)] or cases
    with chosen_target.ready(cases, say, build_images=False) as ready:
        drivers = open_drivers(ready, sections_of(cases))
        found = probe(cases, drivers)
        executions = executions_of(cases, drivers, found=found)
        mistakes = mistakes_in(ready, chosen_target.catalog, executions)
    known = {capability.name: capability for capability in found.capabilities}
    blocked = [(execution, blocker(execution, ready, known, found.blockers)) for execution in executions]
    outlook = [
        {
            "id": one.id,
            "title": one.spec.title,
            "would": verdict_of(why) if why else "run",
            "reason": str(why or ""),
        }
        for one, why in blocked
    ]
    used = {name for one in executions for name in stand_ins_among(ready, parts_of(one.spec), one.variant)}
    stand_ins = stand_ins_to_name(ready, used | found.versions.keys())
    diagnosis = redact_all(
        {
            "target": ready.name,
            "identity": found.identity,
            "versions": found.versions,
            "stand_ins": stand_ins,
            "capabilities": [asdict(capability) for capability in found.capabilities],
            "warnings": found.warnings + [mistake.text for mistake in mistakes if not mistake.certain],
            "mistakes": [mistake.text for mistake in mistakes if mistake.certain],
            "cases": outlook,
        }
    )
    typer.echo(json.dumps(diagnosis, indent=2) if as_json else "\n".join(_in_words(diagnosis)))
    would = {case["would"] for case in outlook}
    raise typer.Exit(2 if diagnosis["mistakes"] else 1 if "fail" in would else 3 if "error" in would else 0)


def _concerns(spec: CaseSpec, target: Target) -> bool:
    """Whether the target names the case's area, or declares something that the case needs."""
    area = spec.sections - {"cluster"} or spec.sections
    return area <= set(target.sections) or not set(spec.needs).isdisjoint(target.capabilities)


def _cases(cases: list[dict[str, str]]) -> Iterator[str]:
    by_case: dict[str, list[dict[str, str]]] = {}
    for case in cases:
        by_case.setdefault(case["id"].partition("[")[0], []).append(case)
    for case_id, variants in by_case.items():
        names = [case["id"] for case in variants]
        name = " ".join(names) if len(names) <= MOST_VARIANTS else f"{case_id} ({len(names)} variants)"
        yield f"  {name:<4} {variants[0]['title']}"


def _in_words(diagnosis: dict[str, Any]) -> Iterator[str]:
    yield f"Target: {diagnosis['target']}"
    yield from (
        f"  {name}: {value}" for key in ("identity", "versions") for name, value in diagnosis[key].items()
    )
    for sentence in diagnosis["stand_ins"].values():
        yield from wrapped(sentence, "  stand-in: ")
    yield from ["\nCapabilities"] * bool(diagnosis["capabilities"])
    width = max((len(found["name"]) for found in diagnosis["capabilities"]), default=0)
    for found in diagnosis["capabilities"]:
        version = f"{found['version']}: " if found["version"] else ""
        yield from wrapped(version + found["evidence"], f"  {found['state']:<8}{found['name']:<{width}}  ")
    groups: dict[tuple[str, str], list[dict[str, str]]] = {}
    for case in sorted(diagnosis["cases"], key=lambda case: case["would"] != "run"):
        groups.setdefault((case["would"], case["reason"]), []).append(case)
    for (would, reason), cases in groups.items():
        yield from ("", *wrapped(reason, f"Would {would}: "), *_cases(cases))
    for name, key in (("Warning", "warnings"), ("Mistake", "mistakes")):
        for text in diagnosis[key]:
            yield from ("", *wrapped(text, f"{name}: "))
