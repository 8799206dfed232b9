"""Loads the torch image on every node, where it takes 1 GiB of memory."""

from harness.core.capabilities import Need
from harness.lab.cluster import images
from harness.lab.cluster.cluster import LabCluster
from harness.lab.supervisor.components import AddOn
from harness.lab.supervisor.part import Started


def start(cluster: LabCluster) -> Started:
    if not cluster.nodes:
        return Started()
    archive = images.archive(images.TORCH, cluster.ctx.say)
    cluster.ctx.say(f"Loading the image {images.TORCH}")
    cluster.load_image(archive)
    return Started(target={"cluster": {"images": {"torch": images.TORCH}}})


COMPONENT = AddOn(GIVES=(Need.TORCH,), ONLY_IF_NEEDED=True, start=start)
