"""The KServe stand-in as an add-on of the lab's cluster."""

from typing import Any

from harness.core.capabilities import Need
from harness.lab.cluster.cluster import LabCluster
from harness.lab.cluster.images import PYTHON
from harness.lab.stand_ins.kserve import api, pod_schema
from harness.lab.stand_ins.kserve.controller import KServeStandIn
from harness.lab.stand_ins.kserve.residents import resident_service
from harness.lab.supervisor.components import AddOn
from harness.lab.supervisor.part import Started

_STAND_IN = "KServe's controller is a stand-in. The Deployments, pods and rollouts that it makes are real."


def crds(cluster: LabCluster) -> list[dict[str, Any]]:
    return api.definitions(pod_schema.read(cluster))


def start(cluster: LabCluster) -> Started:
    cluster.apply(api.installation(crds(cluster)[0]))
    controller = cluster.daemons.threads["kserve"] = KServeStandIn(cluster.api)
    controller.start()
    cluster.api.follow(controller.watches())
    cluster.add_residents(resident_service(PYTHON))
    return Started(target={"stand_ins": {"kserve": _STAND_IN}})


COMPONENT = AddOn(GIVES=(Need.KSERVE,), STANDARD=True, crds=crds, start=start)
