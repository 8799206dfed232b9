"""Asks the site, by a dry run, whether it would admit the pods that the fast network needs."""

from dataclasses import asdict
from pathlib import Path

from harness.core.ownership.ledger import Ledger
from harness.core.run import Run
from harness.kube.api.client import KubeError
from harness.kube.case.refusals import Rejected
from harness.kube.case.run_scope import RunScope
from harness.kube.inspection import Inspection
from harness.nodes.keys import NodeKeys
from harness.nodes.visits.pods import NodeJob, node_pod

_ENFORCE = "pod-security.kubernetes.io/enforce"


def _refusal(inspection: Inspection, job: NodeJob) -> str:
    run = Run(
        "dryrun", inspection.target, Ledger("dryrun"), Path(), facts={"cluster": asdict(inspection.facts)}
    )
    scope = RunScope(inspection.client, run)
    scope.namespace = inspection.settings.namespace or "default"  # the run's own does not exist yet
    pod = node_pod(scope, "mlc-dry-run", "any-node", job, 1, "payload")
    if not inspection.settings.priority_class:
        del pod["spec"]["priorityClassName"]
    try:
        scope.dry_run(pod)
    except Rejected as refusal:
        return str(refusal.observed)
    return ""


def refusal_of_network(inspection: Inspection) -> tuple[bool, str]:
    """Whether they would be refused, and the evidence either way."""
    settings = inspection.settings
    nodes = settings.of(NodeKeys).nodes
    assert nodes
    network = nodes.network
    if not (network.capabilities or network.host_paths or network.annotations or network.resources):
        return False, "C75's pods ask for nothing special"
    level = None if settings.namespace else settings.namespace_labels.get(_ENFORCE)
    if level == "restricted" and (network.capabilities or network.host_paths):
        return True, "cluster.namespace_labels enforces `restricted`, which refuses C75's pods"
    if level == "baseline" and (network.host_paths or "IPC_LOCK" in network.capabilities):
        return True, "cluster.namespace_labels enforces `baseline`, which refuses C75's pods"
    try:
        words = _refusal(inspection, NodeJob({}, 0, network=network))
        # What would stop a plain pod too, such as the lack of a queue, is for the case to meet.
        if words and words != _refusal(inspection, NodeJob({}, 0)) and not (level and "PodSecurity" in words):
            return True, f"The site refuses C75's pods: {words}"
    except KubeError as error:
        return False, f"A dry run of C75's pods was not possible, so the case finds out: {error.words}"
    return False, "A dry run found nothing against what C75's pods ask for"
