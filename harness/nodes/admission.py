"""Asks the site, by a dry run, whether it would admit the pods that the fast network needs."""

from harness.core.capabilities import Capability, absent, present
from harness.core.errors import Missing
from harness.kube.api.client import KubeError
from harness.kube.case.refusals import Rejected
from harness.kube.case.run_scope import dry_run_scope
from harness.kube.inspection import Inspection
from harness.nodes.jobs.pods import NodeJob, node_pod
from harness.nodes.keys import FAST_NETWORK, WHOLE_NODES, NodeKeys

_ENFORCE = "pod-security.kubernetes.io/enforce"


def _refusal(inspection: Inspection, job: NodeJob) -> str:
    scope = dry_run_scope(inspection)
    pod = node_pod(scope, "mlc-dry-run", "any-node", job, 1, "payload")
    if not inspection.settings.priority_class:
        del pod["spec"]["priorityClassName"]
    try:
        scope.dry_run(pod)
    except Rejected as refusal:
        return str(refusal.observed)
    return ""


def _refused(evidence: str) -> Capability:
    remedy = (
        "These pods leave the `restricted` profile: name a cluster.namespace that admits them, "
        f"or set {_ENFORCE} in cluster.namespace_labels."
    )
    return absent(FAST_NETWORK, evidence, remedy, Missing.NO_PERMISSION)


def node_network(inspection: Inspection) -> Capability:
    """The site admits the pods that `cluster.nodes.network` asks for."""
    settings = inspection.settings
    if not (inspection.has(WHOLE_NODES) and (nodes := settings.of(NodeKeys).nodes)):
        return present(FAST_NETWORK, "Nothing is asked of it")
    network = nodes.network
    if not (network.capabilities or network.host_paths or network.annotations or network.resources):
        return present(FAST_NETWORK, "C75's pods ask for nothing special")
    level = None if settings.namespace else settings.namespace_labels.get(_ENFORCE)
    forbidden = network.capabilities if level == "restricted" else "IPC_LOCK" in network.capabilities
    if level in ("restricted", "baseline") and (forbidden or network.host_paths):
        return _refused(f"cluster.namespace_labels enforces `{level}`, which refuses C75's pods")
    try:
        words = _refusal(inspection, NodeJob({}, 0, nodes, network=network))
        # What would stop a plain pod too, such as the lack of a queue, is for the case to meet.
        special = words and words != _refusal(inspection, NodeJob({}, 0, nodes))
    except KubeError as error:
        evidence = f"A dry run of C75's pods was not possible, so the case finds out: {error.words}"
        return present(FAST_NETWORK, evidence)
    if special and not (level and "PodSecurity" in words):
        return _refused(f"The site refuses C75's pods: {words}")
    return present(FAST_NETWORK, "A dry run found nothing against what C75's pods ask for")
