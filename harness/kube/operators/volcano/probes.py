"""Reads Volcano's presence, its configuration, and the nodes on which cases may preempt."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import PurePosixPath

import yaml

from harness.core.capabilities import Capability, State, absent, present
from harness.core.errors import Missing
from harness.core.support.nested import dig
from harness.kube.case.refusals import unless_forbidden
from harness.kube.inspection import Controller, Inspection, not_set
from harness.kube.objects import Object, name_of
from harness.kube.operators.kubernetes import nodes
from harness.kube.operators.volcano import config, strangers
from harness.kube.operators.volcano.keys import VolcanoKeys
from harness.kube.operators.volcano.names import NODES, PREEMPTS, RECLAIMS, VOLCANO

CONTROLLER = Controller("Volcano", "Queue", labelled=["volcano"], named="scheduler")
USUAL_CONFIG_MAP = "volcano-scheduler-configmap"


def _deployment(inspection: Inspection) -> Object | None:
    namespace = inspection.settings.of(VolcanoKeys).volcano.namespace
    return next(iter(inspection.listed("Deployment", namespace, labelSelector="app=volcano-scheduler")), None)


def configuration(inspection: Inspection) -> Object | None:
    """None if it cannot be read. Helm names the ConfigMap after the release."""
    pod = dig(inspection.once(_deployment), "spec", "template", "spec", default={})
    mounted = [volume["configMap"]["name"] for volume in pod.get("volumes", []) if "configMap" in volume]
    words = dig(pod, "containers", 0, "args", default=[])
    files = (PurePosixPath(word).name for word in words if word.startswith("--scheduler-conf="))
    file = next(files, "volcano-scheduler.conf")
    with unless_forbidden(), suppress(yaml.YAMLError):
        for name in mounted or [USUAL_CONFIG_MAP]:
            found = inspection.get("ConfigMap", inspection.settings.of(VolcanoKeys).volcano.namespace, name)
            if isinstance(read := yaml.safe_load(dig(found, "data", file, default="")), dict):
                return read
    return None


def volcano(inspection: Inspection) -> Capability:
    """Volcano is installed, and is not seen to be dead."""
    found = inspection.installed(VOLCANO, CONTROLLER, "Queue")
    deployment = inspection.once(_deployment) if found.state is State.PRESENT else None
    if deployment and not dig(deployment, "status", "availableReplicas"):
        evidence = f"Deployment {name_of(deployment)} has no available replica"
        return Capability(VOLCANO, State.DEAD, evidence, found.version)
    return found


def _set_to(
    need: str, verb: str, lacks: Callable[[Object], Iterator[str]], inspection: Inspection
) -> Capability:
    if (read := inspection.once(configuration)) is None:
        return present(need, "Volcano's configuration is unread; the cases find out")
    if lacking := " and ".join(lacks(read)):
        evidence = f"Volcano is not set to {verb}: its scheduler's configuration lacks {lacking}"
        return absent(need, evidence, "Add that to its ConfigMap.", Missing.UNSUPPORTED)
    return present(need, f"Volcano is set to {verb}")


def preempts(inspection: Inspection) -> Capability:
    """Volcano's configuration lets a job preempt one of lower priority in its queue, or cannot be read."""
    return _set_to(PREEMPTS, "preempt", config.lacks_to_preempt, inspection)


def reclaims(inspection: Inspection) -> Capability:
    """Volcano's configuration lets a queue take back what it deserves, or cannot be read."""
    return _set_to(RECLAIMS, "reclaim", config.lacks_to_reclaim, inspection)


def usable_nodes(inspection: Inspection) -> list[Object]:
    wanted = (inspection.settings.of(VolcanoKeys).volcano.nodes or {}).items()
    return [one for one in nodes.for_device_pods(inspection) if wanted <= one["metadata"]["labels"].items()]


def own_nodes(inspection: Inspection) -> Capability:
    """`cluster.volcano.nodes` selects nodes with accelerators, which run no preemptable pod of anybody else's."""
    if not (labels := inspection.settings.of(VolcanoKeys).volcano.nodes):
        return not_set(NODES, "volcano.nodes", "the labels of nodes on which cases may preempt and reclaim")
    if not (usable := inspection.once(usable_nodes)):
        evidence = f"{strangers.KEY} selects no node on which the run's pods can have an accelerator"
        return absent(NODES, evidence, "Correct its labels.", Missing.NOT_CONFIGURED)
    for node in strangers.selected_nodes(inspection.client, labels):
        pods = inspection.client.items(strangers.PODS, **strangers.on_node(name_of(node)))
        if risk := next(filter(None, map(strangers.at_risk, pods)), None):
            return absent(NODES, risk, strangers.REMEDY, Missing.UNSAFE)
    return present(NODES, f"{len(usable)} of them, with no preemptable pod")
