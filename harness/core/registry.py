"""Finds the parts of the product by entry point. Ours are in each package's `parts.toml`, so none needs installing."""

import tomllib
from functools import cache
from importlib.metadata import EntryPoint, EntryPoints, entry_points
from pathlib import Path
from typing import Any

from harness.core.errors import UsageError

AREAS = "mlconform.areas"  # a target's section: its Driver
CASES = "mlconform.cases"  # a Path with cases/, manifests/ and payloads/ in it
OPERATORS = "mlconform.operators"  # an Operator of the cluster
SCHEDULERS = "mlconform.schedulers"  # a value of cluster.scheduler: its Scheduler
JOB_READERS = "mlconform.job_readers"  # the JobReaders of some kinds, from a module that imports no client
CLUSTER_FIXTURES = "mlconform.cluster_fixtures"  # a fixture's name: what builds it from a Cluster
PREVIEW_FIXTURES = "mlconform.preview_fixtures"  # one of those names: what `preview` builds in its place
FIXTURES = "mlconform.fixtures"  # any other fixture's name: what builds it from the CaseRun and the drivers
REPORT_SECTIONS = "mlconform.report_sections"  # a function from a Report to its ReportSection or None
HOTLOAD_VENDORS = "mlconform.hotload_vendors"
FINETUNE_VENDORS = "mlconform.finetune_vendors"
PROVIDERS = "mlconform.providers"
LAB_COMPONENTS = "mlconform.lab_components"  # a Part or an AddOn, or a module with the same attributes
FAULTS = "mlconform.faults"  # a module, or a package of modules, that registers faults
# "mlconform.job_kinds" and "mlconform.serving_kinds" hold the class of each kind; cases/kinds.py reads them.


@cache
def _built_in() -> EntryPoints:
    tables = [tomllib.loads(file.read_text()) for file in Path(__file__).parents[1].glob("*/parts.toml")]
    return EntryPoints(
        EntryPoint(name, value, group)
        for table in tables
        for group, parts in table.items()
        for name, value in parts.items()
    )


_installed = cache(entry_points)  # every distribution is read once, however many groups are asked for


@cache
def _group(group: str) -> dict[str, EntryPoint]:
    """Ours come first, and keep their names in a clash."""
    points: dict[str, EntryPoint] = {}
    for found in (_built_in(), _installed()):
        for point in sorted(found.select(group=group), key=lambda one: one.name):
            points.setdefault(point.name, point)
    return points


def _is_ours(point: EntryPoint) -> bool:
    return point.module.partition(".")[0] == "harness"


def added(group: str) -> list[str]:
    """The names that other packages have registered."""
    return [name for name, point in _group(group).items() if not _is_ours(point)]


def names(group: str) -> list[str]:
    """Nothing is imported."""
    return list(_group(group))


def load(group: str, name: str) -> Any:
    point = _group(group).get(name)
    if point is None:
        raise UsageError(
            f"No installed package has the entry point {name!r} in the group {group} "
            f"(installed: {', '.join(names(group)) or 'none'}). Install its package beside mlconform."
        )
    try:
        return point.load()
    except Exception as error:
        if _is_ours(point):
            raise
        raise UsageError(
            f"{point.value}, the entry point {name!r} in {group}, cannot be loaded: {error!r}. "
            "Mend or remove its package."
        ) from None


def load_all(group: str) -> dict[str, Any]:
    return {name: load(group, name) for name in names(group)}
