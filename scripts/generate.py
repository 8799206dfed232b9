"""Rewrites the files that are derived from the code. A test fails when one is out of date."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args, get_origin

import yaml
from pydantic import BaseModel

from harness.core import paths
from harness.core.catalog import load_catalog
from harness.core.outline import undeclared_metrics
from harness.core.target import Target
from harness.kube.preflight.permissions import role_for
from harness.lab.faults.coverage import coverage_of
from harness.report.schema import schema_text

ROOT = Path(__file__).resolve().parents[1]
MARK = "<!-- The rest is written by scripts/generate.py. -->\n"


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
        yield "\n| Step | The fault that fails it | What is broken |\n|---|---|---|"
        for step in coverage_of(spec):
            for fault in step.faults:
                yield f"| {_cell(step.step)} | `{fault.name}` | {_cell(fault.about)} |"
            if step.exemption and not step.faults:
                yield f"| {_cell(step.step)} | None: {step.exemption.why} | {_cell(step.exemption.reason)} |"


def _nested(annotation: Any) -> tuple[str, type[BaseModel]] | None:
    """The model inside an annotation, and how its keys are reached."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return "", annotation
    step = {list: "[]", dict: ".NAME"}.get(get_origin(annotation), "")
    return next(
        ((step + found[0], found[1]) for part in get_args(annotation) if (found := _nested(part))), None
    )


def _keys(model: type[BaseModel], prefix: str = "") -> Iterator[str]:
    for name, field in model.model_fields.items():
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
        if nested:
            yield from _keys(nested[1], f"{prefix}{name}{nested[0]}.")


def _target_keys() -> Iterator[str]:
    tables: dict[str, list[str]] = {}
    for row in _keys(Target):
        top = row.split("`")[1].partition(".")[0]
        own_table = top in ("cluster", "hotload", "finetune", "provider", "timeouts")
        tables.setdefault(f"`{top}`" if own_table else "Top level and policy", []).append(row)
    for title, rows in tables.items():
        yield from (f"\n### {title}\n", "| Key | Default | Meaning |", "|---|---|---|", *rows)


def _after_mark(name: str, lines: Iterator[str]) -> str:
    return (ROOT / name).read_text().partition(MARK)[0] + MARK + "".join(f"{line}\n" for line in lines)


def generated() -> dict[str, str]:
    role = role_for(load_catalog([paths.CASES]), None)
    return {
        "docs/cases.md": _after_mark("docs/cases.md", _cases()),
        "docs/target.md": _after_mark("docs/target.md", _target_keys()),
        "docs/report.schema.json": schema_text(),
        "deploy/role.yaml": f"# What `mlconform doctor --rbac` prints for the whole catalog.\n{role}",
    }


if __name__ == "__main__":
    for name, text in generated().items():
        (ROOT / name).write_text(text)
    for spec in load_catalog([paths.CASES]):
        if names := ", ".join(undeclared_metrics(spec)):
            print(f"cases/{spec.area}/metrics.yaml lacks {spec.id}'s {names}. Add them.", file=sys.stderr)
