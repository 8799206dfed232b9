"""The volume provisioner as an add-on of the lab's cluster. Alone, it is the smallest cluster."""

from harness.core.capabilities import Need
from harness.lab.cluster.cluster import LabCluster
from harness.lab.components.storage import STORAGE_CLASS
from harness.lab.components.storage.provisioner import Provisioner
from harness.lab.supervisor.components import AddOn
from harness.lab.supervisor.part import Started


def start(cluster: LabCluster) -> Started:
    folders = [node.folder for node in cluster.nodes]
    provisioner = Provisioner(cluster.api, cluster.volumes, folders, cluster.ctx.switches)
    provisioner.start()
    cluster.api.follow(provisioner.watches())
    cluster.ctx.command("storage_config", provisioner.configure)
    return Started(target={"cluster": {"storage_class": STORAGE_CLASS}})


COMPONENT = AddOn(GIVES=(Need.CLUSTER, Need.RWX_STORAGE), STANDARD=True, start=start)
