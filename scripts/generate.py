"""Rewrites the files that are derived from the code. A test fails when one is out of date."""

import inspect
import sys
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any, get_args, get_origin

import yaml
from pydantic import BaseModel

from harness.core import paths, registry
from harness.core.capabilities import registered_needs
from harness.core.cases.catalog import CaseSpec, load_catalog
from harness.core.cases.declarations import label_of
from harness.core.cases.footprint import declared_by
from harness.core.cases.kinds import FAMILIES
from harness.core.cases.outline import former_steps_of, metrics_of, steps_of, undeclared_metrics
from harness.core.target import Target
from harness.core.target.extensible import extended
from harness.kube.operator import operators
from harness.kube.preflight.permissions import role_for
from harness.lab.faults.coverage import coverage_of
from harness.lab.faults.registry import all_faults
from harness.plugin import hooks
from harness.plugin.session.executor import Executor
from harness.report.schema import schema_text
from scripts import api_reference

ROOT = Path(__file__).resolve().parents[1]
MARK = "<!-- The rest is written by scripts/generate.py. -->\n"
# The hosted drivers probe these together, so none has a docstring of its own.
_HOSTED = {
    "hotload": "The target names a hot-load service or engine, and it answers.",
    "hotload_storage": "Snapshots have somewhere to go, such as the bucket in `hotload.storage`.",
    "hotload_checkpoints": "The target names two checkpoints, and both can be read.",
    "hotload_create": "The harness may create a deployment of its own.",
    "hotload_deployment": "There is a deployment whose weights the harness may swap, or it may create one.",
    "finetune": "The target names a fine-tuning service, and it takes the key.",
    "finetune_lora": "The target says that the service takes LoRA runs, and has the key for them.",
    "finetune_cli": "The target names the vendor's CLI, and it is installed.",
    "finetune_cluster": "The target names the cluster behind the service.",
    "provider": "The provider takes the key.",
    "provider_storage": "The target names a bucket for the provider's jobs.",
    "provider_scale_to_zero": "The provider has workers that scale to zero.",
    "provider_serving": "The provider has an OpenAI-compatible gateway.",
}
_ASSIGNED = ("runAsUser:", "fsGroup:")


def _cell(text: object) -> str:
    return str(text).replace("|", "\\|")


def _cases() -> Iterator[str]:
    area = None
    for spec in load_catalog([paths.CASES]):
        if spec.area != area:
            area = spec.area
            yield f"\n## Area `{area}`"
        yield f"\n### {spec.id}: {spec.title}\n\n{spec.summary}\n"
        yield f"- Needs: {', '.join(f'`{need}`' for need in spec.needs)}"
        held = f"; holds at most {spec.accelerators} accelerator(s)" if spec.accelerators else ""
        yield f"- Creates: {', '.join(spec.creates) or 'nothing'}{held}"
        if spec.for_each_kind:
            names = ", ".join(
                f"`{name}`" for name in FAMILIES[spec.for_each_kind].names() if spec.runs_on(name)
            )
            yield f"- Runs on each {spec.for_each_kind} kind: {names}. The lines above are for `{spec.kind}`"
        yield "\n| Step | The fault that fails it | What is broken |\n|---|---|---|"
        for step in coverage_of(spec):
            for fault in step.faults:
                only = f" Only on {', '.join(fault.kinds)}." if fault.kinds else ""
                yield f"| {_cell(step.step)} | `{fault.name}` | {_cell(fault.about)}{only} |"
            if step.exemption and not step.faults:
                yield f"| {_cell(step.step)} | None: {step.exemption.why} | {_cell(step.exemption.reason)} |"
        for fault in all_faults():
            if fault.case == spec.id and not fault.step:
                yield f"| None: the case must skip, and say why | `{fault.name}` | {_cell(fault.about)} |"


def _nested(annotation: Any) -> tuple[str, type[BaseModel]] | None:
    """The model inside an annotation, and how its keys are reached."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return "", annotation
    step = {list: "[]", dict: ".NAME"}.get(get_origin(annotation), "")
    return next(
        ((step + found[0], found[1]) for part in get_args(annotation) if (found := _nested(part))), None
    )


def _keys(model: type[BaseModel], prefix: str = "") -> Iterator[str]:
    for name, field in extended(model).model_fields.items():
        nested = _nested(field.annotation)
        if field.description or not nested:
            default = "required" if field.is_required() else ""
            if not (default or nested) and (value := field.get_default(call_default_factory=True)) not in (
                None,
                [],
                {},
                "",
            ):
                plain = list(value) if isinstance(value, tuple) else value
                default = (
                    "`" + yaml.safe_dump([plain], default_flow_style=True, width=999).strip()[1:-1] + "`"
                )
            yield f"| `{prefix}{name}` | {_cell(default)} | {_cell(field.description or '')} |"
        if nested and not issubclass(model, nested[1]):  # more of its own kind have the keys above
            yield from _keys(nested[1], f"{prefix}{name}{nested[0]}.")


def _target_keys() -> Iterator[str]:
    tables: dict[str, list[str]] = {}
    for row in _keys(Target):
        top = row.split("`")[1].partition(".")[0]
        own_table = top in ("cluster", "hotload", "finetune", "provider", "endpoint", "timeouts")
        tables.setdefault(f"`{top}`" if own_table else "Top level and policy", []).append(row)
    for title, rows in tables.items():
        yield from (f"\n### {title}\n", "| Key | Default | Meaning |", "|---|---|---|", *rows)


def _first_paragraph(documented: object) -> str:
    return _cell(" ".join((inspect.getdoc(documented) or "").partition("\n\n")[0].split()))


def _fixtures() -> Iterator[str]:
    found: dict[str, object] = {}
    for holder in (Executor, *map(import_module, hooks.pytest_plugins)):
        definitions = [each for each in vars(holder).values() if type(each).__name__.startswith("Fixture")]
        found |= {each.name: each for each in definitions}
    found |= registry.load_all(registry.CLUSTER_FIXTURES) | registry.load_all(registry.FIXTURES)
    yield from ("\n## Fixtures\n", "| Fixture | Gives |", "|---|---|")
    yield from (f"| `{name}` | {_first_paragraph(fixture)} |" for name, fixture in found.items())


def _capabilities(catalog: list[CaseSpec]) -> Iterator[str]:
    probes = {str(name): probe for one in operators() for name, probe in one.probes.items()}
    by_kind: dict[str, list[str]] = {}
    for family in FAMILIES.values():
        for kind in family.names()[1:]:
            for need in (need for each in declared_by([family.load(kind)], ()) for need in each.needs):
                by_kind.setdefault(need, []).append(f"the {family.name} kind `{kind}`")
    yield from ("\n## Capabilities\n", "| Capability | Present when | Needed by |", "|---|---|---|")
    for name in map(str, registered_needs()):
        about = _first_paragraph(probes[name]) if name in probes else _HOSTED.get(name, "")
        plain = [spec.id for spec in catalog if name in spec.needs]
        yield f"| `{name}` | {about} | {', '.join(plain + by_kind.get(name, []))} |"


def _steps_and_metrics(catalog: list[CaseSpec]) -> Iterator[str]:
    yield "\n## Steps and metrics"
    for spec in catalog:
        yield f"\n### {spec.id}: {spec.title}\n"
        yield from (f"{number}. {step.text}" for number, step in enumerate(steps_of(spec), 1))
        if former := "; ".join(step.text for step in former_steps_of(spec)):
            yield f"\nWaivers may also use these earlier names: {former}."
        if metrics := metrics_of(spec):
            yield from ("\n| Metric | Label | Unit |", "|---|---|---|")
        for metric in metrics:
            known = label_of(spec, metric.text)
            yield f"| `{_cell(metric.text)}` | {_cell(known.label)} | {known.unit} |"


def _reference() -> Iterator[str]:
    catalog = load_catalog([paths.CASES])
    yield from (*_fixtures(), *_capabilities(catalog), *_steps_and_metrics(catalog))


def _cronjob_for_openshift() -> str:
    head = (
        "# The nightly CronJob for OpenShift, which assigns the user and the group itself and refuses any other.\n"
        "# Set the image and the two storage classes in a copy, then: oc apply -f deploy/role.yaml -f COPY\n"
    )
    lines = (ROOT / "deploy/cronjob.yaml").read_text().splitlines(keepends=True)
    kept = [line for line in lines if not line.startswith("#") and not line.strip().startswith(_ASSIGNED)]
    return head + "".join(kept)


def _after_mark(name: str, lines: Iterator[str]) -> str:
    return (ROOT / name).read_text().partition(MARK)[0] + MARK + "".join(f"{line}\n" for line in lines)


def generated() -> dict[str, str]:
    role = role_for(load_catalog([paths.CASES]), None)
    return {
        "docs/cases.md": _after_mark("docs/cases.md", _cases()),
        "docs/target.md": _after_mark("docs/target.md", _target_keys()),
        "docs/reference.md": _after_mark("docs/reference.md", _reference()),
        "docs/api.md": _after_mark("docs/api.md", api_reference.lines()),
        "deploy/cronjob-openshift.yaml": _cronjob_for_openshift(),
        "docs/report.schema.json": schema_text(),
        "deploy/role.yaml": f"# What `mlconform doctor --rbac` prints for the whole catalog.\n{role}",
    }


if __name__ == "__main__":
    for name, text in generated().items():
        (ROOT / name).write_text(text)
    for spec in load_catalog([paths.CASES]):
        if names := ", ".join(undeclared_metrics(spec)):
            print(f"cases/{spec.area}/metrics.yaml lacks {spec.id}'s {names}. Add them.", file=sys.stderr)
