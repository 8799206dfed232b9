"""All that differs between the stacks, beside the versions in each one's go.mod."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Release:
    kueue_api: str = "v1beta2"
    converted: tuple[str, ...] = ("LocalQueue", "ClusterQueue", "Cohort", "Workload", "MultiKueueCluster")
    """The kinds whose versions Kueue's webhook converts between."""
    not_integrated: tuple[str, ...] = ()
    """The kinds of job that only a later Kueue manages."""
    build_tags: tuple[str, ...] = ()
    upgrades_to: str | None = None
    """The stack whose Kueue works with this one's Trainer."""


CURRENT = "current"
RELEASES = {
    # Kueue's scheduler library builds only inside Kubernetes' own tree, and serves a gate that is off.
    CURRENT: Release(build_tags=("exclude_scheduler_library",)),
    "previous": Release(upgrades_to=CURRENT),
    "oldest": Release(kueue_api="v1beta1", converted=(), not_integrated=("RayService", "SparkApplication")),
}

# Each upstream fault, with the releases of its controller on which the lab reproduces it.
_UPSTREAM_FAULTS: list[tuple[str, set[str], dict[str, Any]]] = [
    (
        "jobset",
        {"0.10.1", "0.12.0"},
        {
            "case": "C16",
            "step": "Its new pod runs on the second flavor",
            "symptom": "stale node selector",
            "reason": "JobSet keeps the first flavor's node selector on its child Jobs",
            "link": "https://github.com/kubernetes-sigs/jobset/pull/1294",
        },
    ),
    (
        "trainer",
        {"2.2.0", "2.2.1"},
        {
            "case": "C17",
            "step": "Both start",
            "symptom": "is admitted, no pod; TrainJob: Suspended=True",
            "reason": "Kueue's update drops zero values, which Trainer refuses as a change to an immutable field",
            "link": "https://github.com/kubeflow/trainer/issues/3888",
        },
    ),
    (
        "kueue",
        {"0.17.8"},
        {
            "case": "C18[rayjob]",
            "step": "A job that its operator rejects gives its quota back",
            "symptom": "ValidationFailed",
            "reason": "Kueue keeps the quota of a RayJob that KubeRay has found invalid",
            "link": "https://github.com/kubernetes-sigs/kueue/issues/13413",
        },
    ),
]


def waivers(controller: str, version: str) -> list[dict[str, Any]]:
    return [
        waiver for name, versions, waiver in _UPSTREAM_FAULTS if name == controller and version in versions
    ]
