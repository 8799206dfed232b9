"""The volume provisioner as an add-on of the lab's cluster. Alone, it is the smallest cluster."""

from __future__ import annotations

from typing import TYPE_CHECKING

from harness.core.capabilities import Need
from harness.lab.supervisor.part import Started

if TYPE_CHECKING:
    from harness.lab.cluster.cluster import LabCluster

ADD_ON = STANDARD = True
NEEDS: tuple[str, ...] = ()
GIVES = (Need.CLUSTER, Need.RWX_STORAGE)


def start(cluster: LabCluster) -> Started:
    from harness.lab.components.storage import STORAGE_CLASS
    from harness.lab.components.storage.provisioner import Provisioner

    folders = [node.folder for node in cluster.nodes]
    provisioner = Provisioner(cluster.api, cluster.volumes, folders, cluster.ctx.switches)
    provisioner.start()
    cluster.api.follow(provisioner.watches())
    cluster.ctx.command("storage_config", provisioner.configure)
    return Started(target={"cluster": {"storage_class": STORAGE_CLASS}})
