"""Loads the torch image on every node, where it takes 1 GiB of memory."""

from __future__ import annotations

from typing import TYPE_CHECKING

from harness.core.capabilities import Need
from harness.lab.supervisor.part import Started

if TYPE_CHECKING:
    from harness.lab.cluster.cluster import LabCluster

ADD_ON = ONLY_IF_NEEDED = True
NEEDS: tuple[str, ...] = ()
GIVES = (Need.TORCH,)


def start(cluster: LabCluster) -> Started:
    from harness.lab.cluster import images

    if not cluster.nodes:
        return Started()
    archive = images.archive(images.TORCH, cluster.ctx.say)
    cluster.ctx.say(f"Loading the image {images.TORCH}")
    cluster.load_image(archive)
    return Started(target={"cluster": {"images": {"torch": images.TORCH}}})
