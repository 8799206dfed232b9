"""What the hardware cases need of a cluster, declared as any operator does. There is nothing to install."""

from collections.abc import Iterator

from harness.core.capabilities import Capability, absent, present
from harness.core.cases.catalog import CaseSpec
from harness.core.hardware import WHOLE_ORDER
from harness.core.target.cluster import ClusterSection
from harness.kube.api.rights import FOLLOW
from harness.kube.inspection import Inspection, not_set
from harness.kube.objects import Object, name_of
from harness.kube.operator import Grant, Operator
from harness.kube.operators.kubernetes.nodes import tolerates
from harness.nodes.admission import node_network
from harness.nodes.keys import FAST_NETWORK, STORAGE_TEST, WHOLE_NODES, NodeKeys
from harness.nodes.node_state import selector_of, why_closed

_STATES = [
    {"key": f"node.kubernetes.io/{state}", "operator": "Exists"}
    for state in ("unschedulable", "not-ready", "unreachable")
]


def _selected(inspection: Inspection) -> list[Object]:
    return list(inspection.client.items("/api/v1/nodes", labelSelector=selector_of(inspection.settings)))


def _under_test(inspection: Inspection) -> list[str]:
    """Cordoned and lost nodes too: a report must not pass by leaving them out."""
    return sorted(map(name_of, inspection.once(_selected))) if inspection.settings.of(NodeKeys).nodes else []


def _ordered(inspection: Inspection) -> list[str]:
    return [WHOLE_ORDER, *_under_test(inspection)] if inspection.settings.of(NodeKeys).nodes else []


def _on_the_volume(inspection: Inspection) -> list[str]:
    keys = inspection.settings.of(NodeKeys)
    if keys.nodes or not keys.storage_test:
        return _under_test(inspection)
    # Nobody named these, so those that are kept for other work, such as a control plane's, are left out.
    tolerations = [*inspection.settings.tolerations_for({}), *_STATES]
    return sorted(name_of(node) for node in inspection.once(_selected) if tolerates(tolerations, node))


def whole_nodes(inspection: Inspection) -> Capability:
    """The target lets the hardware cases take whole nodes, and names an image with PyTorch."""
    settings = inspection.settings
    if not (whole := settings.of(NodeKeys).nodes):
        return not_set(WHOLE_NODES, "nodes", "a selector and `at_once`, to let these cases take whole nodes")
    if settings.accelerator.max == 0:
        remedy = "Unset SKIP_GPU, or raise cluster.accelerator.max."
        return absent(WHOLE_NODES, "The run may hold no accelerator", remedy)
    if not (whole.image or settings.images.torch):
        return not_set(WHOLE_NODES, "nodes.image", "an image with PyTorch")
    nodes = inspection.once(_selected)
    closed = [f"{name_of(node)}, since {why}" for node in nodes if (why := why_closed(node, settings))]
    if closed:
        inspection.warnings.append(f"{len(closed)} of the nodes cannot be tested now, such as {closed[0]}.")
    evidence = f"{len(nodes)} nodes have {selector_of(settings)}; {whole.at_once} are held at once"
    return present(WHOLE_NODES, evidence)


def storage_test(inspection: Inspection) -> Capability:
    """The target lets C76 load the shared volume."""
    if not (test := inspection.settings.of(NodeKeys).storage_test):
        return not_set(STORAGE_TEST, "storage_test", "the `size` of the file that each node may write")
    return present(STORAGE_TEST, f"Each node writes {test.size:,} bytes")


def _grants(case: CaseSpec, settings: ClusterSection) -> Iterator[Grant]:
    if WHOLE_NODES in case.needs or STORAGE_TEST in case.needs:
        yield Grant("Node", FOLLOW)


OPERATOR = Operator(
    keys=NodeKeys,
    probes={WHOLE_NODES: whole_nodes, FAST_NETWORK: node_network, STORAGE_TEST: storage_test},
    lists={"whole nodes": _under_test, "ordered nodes": _ordered, "nodes on the volume": _on_the_volume},
    grants=_grants,
)
