"""The capabilities and permissions that resuming and recovery need."""

from collections.abc import Iterator
from importlib import import_module

from harness.core.capabilities import Capability, Need, absent, present
from harness.core.cases.catalog import CaseSpec
from harness.core.clients.storage import Bucket
from harness.core.errors import Missing
from harness.core.target.cluster import ClusterSection
from harness.kube.inspection import Inspection, Probe, not_set
from harness.kube.operator import Grant, Operator
from harness.kube.training.keys import ResumeKeys

BUCKET = "checkpoint_bucket"


def _checkpoint_bucket(inspection: Inspection) -> Capability:
    """The target names a bucket for checkpoints, and its keys can list it."""
    if not (storage := inspection.settings.of(ResumeKeys).resume.storage):
        return not_set(BUCKET, "resume.storage", "a bucket for checkpoints")
    bucket = Bucket(inspection.target, storage)
    if missing := " and ".join(bucket.missing_variables()):
        return absent(BUCKET, f"{missing} not set", "Export the bucket's keys.", Missing.NO_CREDENTIALS)
    bucket.check_access()
    return present(BUCKET, bucket.scope)


def _of_recovery(need: str, about: str) -> tuple[str, Probe]:
    """Only a run with such a case imports the probe."""

    def probe(inspection: Inspection) -> Capability:
        found: Capability = getattr(import_module("harness.kube.recovery.probes"), need)(inspection)
        return found

    probe.__doc__ = about
    return need, probe


def _blocker(inspection: Inspection, case: CaseSpec) -> Capability | None:
    if "gangs" in case.fixtures and not case.runs_on(kind := case.kinds["job"]):
        evidence = f"A job of the kind {kind} cannot restart its ranks together"
        return absent("restarts", evidence, "Run it on trainjob or jobset.", Missing.UNSUPPORTED)
    return None


def _grants(case: CaseSpec, settings: ClusterSection) -> Iterator[Grant]:
    if "interruptions" in case.fixtures:
        yield Grant("Pod", "get create", "exec")
    if Need.EVICTION in case.needs:
        yield Grant("Pod", "create", "eviction")
    recovery = settings.of(ResumeKeys).recovery
    if recovery and recovery.nodes and Need.SPARE_NODE in (*case.needs, *case.prefers):
        yield from (Grant("Node", "get list patch"), Grant("Pod", "list", everywhere=True))
        yield Grant(
            "ConfigMap", "get", name="cluster-autoscaler-status", namespace="kube-system", optional=True
        )


_RECOVERY = (
    _of_recovery(Need.EVICTION, "The server can evict a pod, as for a drain."),
    _of_recovery(
        Need.SPARE_NODE, "`cluster.recovery.nodes` selects an idle node, and two others can run ranks."
    ),
    _of_recovery(Need.NODE_POWER, "The target has commands that stop and start such a node."),
)
OPERATOR = Operator(
    keys=ResumeKeys, probes={BUCKET: _checkpoint_bucket, **dict(_RECOVERY)}, blocker=_blocker, grants=_grants
)
