"""The KServe stand-in as an add-on of the lab's cluster."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from harness.core.capabilities import Need
from harness.lab.supervisor.part import Started

if TYPE_CHECKING:
    from harness.lab.cluster.cluster import LabCluster

ADD_ON = STANDARD = True
NEEDS: tuple[str, ...] = ()
GIVES = (Need.KSERVE,)

_STAND_IN = "KServe's controller is a stand-in. The Deployments, pods and rollouts that it makes are real."


def crds(cluster: LabCluster) -> list[dict[str, Any]]:
    from harness.lab.stand_ins.kserve import api, pod_schema

    return api.definitions(pod_schema.read(cluster))


def start(cluster: LabCluster) -> Started:
    from harness.lab.cluster.images import PYTHON
    from harness.lab.stand_ins.kserve import api
    from harness.lab.stand_ins.kserve.controller import KServeStandIn
    from harness.lab.stand_ins.kserve.residents import resident_service

    cluster.apply(api.installation(crds(cluster)[0]))
    controller = cluster.daemons.threads["kserve"] = KServeStandIn(cluster.api)
    controller.start()
    cluster.api.follow(controller.watches())
    cluster.add_residents(resident_service(PYTHON))
    return Started(target={"stand_ins": {"kserve": _STAND_IN}})
