"""What an area's folder says of its cases: `metrics.yaml` and `upstream.yaml`."""

import re
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import Field, TypeAdapter, ValidationError

from harness.core.cases.catalog import METRICS_FILE, CaseSpec
from harness.core.errors import UsageError
from harness.core.results import Metric, MetricLabel
from harness.core.support.documents import read_document
from harness.core.support.units import guessed_label
from harness.core.target.fields import Section
from harness.core.target.policy import CaseId, Waiver

UPSTREAM_FILE = "upstream.yaml"


class DeclaredMetric(Section):
    label: str = Field(min_length=1)
    unit: str = Field(min_length=1)
    # The sentence for a broken limit, with {} for the amount.
    says: str | None = Field(None, pattern=r"\{\}")
    # The cases for which code outside their own file records it.
    recorded_for: list[CaseId] = []


# The harness adds these, after teardown, to any case that made something that bills.
COSTS = {
    "cost_usd": MetricLabel(label="Cost", unit="USD"),
    "gpu_hours": MetricLabel(label="Accelerator time", unit="GPU-hours"),
}


@cache
def _read(file: Path, shape: Any) -> Any:
    if not file.exists() or (document := read_document(file)).data is None:
        return shape()
    try:
        return TypeAdapter(shape).validate_python(document.data)
    except ValidationError as invalid:
        problem = invalid.errors()[0]
        raise UsageError(
            f"{document.where(problem['loc'])}: {problem['msg']}. docs/extending/writing-a-case.md shows this file."
        ) from None


def _metrics_of_area(spec: CaseSpec) -> dict[str, DeclaredMetric]:
    return dict(_read(spec.area_folder / METRICS_FILE, dict[str, DeclaredMetric]))


def upstream_faults(spec: CaseSpec) -> list[Waiver]:
    """The faults in other projects that are known to fail this case, each as the waiver that accepts it."""
    faults = _read(spec.area_folder / UPSTREAM_FILE, list[Waiver])
    return [fault for fault in faults if fault.case.partition("[")[0] == spec.id]


def _own(spec: CaseSpec) -> dict[str, DeclaredMetric]:
    entries, prefix = _metrics_of_area(spec), f"{spec.id}."
    return {key.removeprefix(prefix): entry for key, entry in entries.items() if key.startswith(prefix)}


def recorded_elsewhere(spec: CaseSpec) -> list[str]:
    """The metrics that a case has by declaration, whether or not its source spells them out."""
    shared = _metrics_of_area(spec)
    return [*_own(spec), *(name for name, entry in shared.items() if spec.id in entry.recorded_for)]


def declared(spec: CaseSpec, name: str) -> DeclaredMetric | None:
    """The case's own entry before the area's. What a `*` in the key stands for fills the `*` in the words."""
    for entries in (_own(spec), _metrics_of_area(spec)):
        if name in entries:
            return entries[name]
        for key, entry in entries.items():
            if "*" in key and (found := re.fullmatch(re.escape(key).replace(r"\*", "(.+)"), name)):
                says = entry.says and entry.says.replace("*", found[1])
                return entry.model_copy(update={"label": entry.label.replace("*", found[1]), "says": says})
    return None


def label_of(spec: CaseSpec, name: str, value: Metric | None = None, *, timed: bool = False) -> MetricLabel:
    if entry := declared(spec, name):
        return MetricLabel(label=entry.label, unit=entry.unit)
    return COSTS.get(name) or guessed_label(name, value, timed=timed)
