"""The add-on behind `Lab.site` and `--site`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from harness.lab.supervisor.part import Started

if TYPE_CHECKING:
    from harness.lab.cluster.cluster import LabCluster

ADD_ON = True
NEEDS = ("storage", "kueue")


def start(cluster: LabCluster) -> Started:
    from harness.lab.components.sites.staging import SiteStage

    stage = SiteStage(cluster)
    cluster.ctx.command("site", stage.put_on)
    cluster.ctx.command("site_done", stage.take_off_if_unused)
    cluster.ctx.command("provisioning_requests", stage.provisioner.requests)
    return stage.started
