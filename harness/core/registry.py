"""Finds the parts of the product by entry point. Ours register in `pyproject.toml`, as anybody's do."""

from collections.abc import Callable
from functools import cache
from importlib.metadata import EntryPoint, EntryPoints, entry_points
from typing import Any

from harness.core.errors import UsageError

AREAS = "mlconform.areas"  # a target's section: its Driver
CASES = "mlconform.cases"  # a Path with cases/, manifests/ and payloads/ in it
OPERATORS = "mlconform.operators"  # an Operator of the cluster
CLUSTER_FIXTURES = "mlconform.cluster_fixtures"  # a fixture's name: what builds it from a Cluster
REPORT_SECTIONS = "mlconform.report_sections"  # a function from a Report to its ReportSection or None
HOTLOAD_VENDORS = "mlconform.hotload_vendors"
FINETUNE_VENDORS = "mlconform.finetune_vendors"
PROVIDERS = "mlconform.providers"
LAB_COMPONENTS = "mlconform.lab_components"  # a module; see harness/lab/supervisor/components.py
FAULTS = "mlconform.faults"  # a module, or a package of modules, that registers faults


@cache
def _installed() -> Callable[..., EntryPoints]:
    """Every distribution is read once, however many groups are asked for."""
    found = entry_points()
    if AREAS not in found.groups:
        raise UsageError("mlconform's own entry points are not installed. Run `pip install .` in its folder.")
    return found.select


@cache
def _group(group: str) -> dict[str, EntryPoint]:
    """Ours come first, and keep their names in a clash."""
    points: dict[str, EntryPoint] = {}
    for point in sorted(_installed()(group=group), key=lambda one: (not _is_ours(one), one.name)):
        points.setdefault(point.name, point)
    return points


def _is_ours(point: EntryPoint) -> bool:
    return point.module.partition(".")[0] == "harness"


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
