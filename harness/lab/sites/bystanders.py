"""For tests: whether a run left the bystanders of the staged site alone."""

from contextlib import AbstractContextManager

from harness.lab.cluster.api import LabApi, Object
from harness.lab.components.kueue import bystanders
from harness.lab.lab import Lab


def record(lab: Lab) -> dict[str, Object]:
    return bystanders.record(*_where(lab))


def watching(lab: Lab) -> AbstractContextManager[list[str]]:
    """Gives a list that afterwards names each lost pod, eviction and admission that was held up."""
    return bystanders.watching(*_where(lab))


def _where(lab: Lab) -> tuple[LabApi, str]:
    started = lab.started("cluster")
    assert started and "site" in started.info, "No site is staged."
    return LabApi.of(started), started.info["bystanders"]
