"""The add-on behind `Lab.site` and `--site`."""

from harness.lab.cluster.cluster import LabCluster
from harness.lab.components.sites.staging import SiteStage
from harness.lab.supervisor.components import AddOn
from harness.lab.supervisor.part import Started


def start(cluster: LabCluster) -> Started:
    stage = SiteStage(cluster)
    cluster.ctx.command("site", stage.put_on)
    cluster.ctx.command("site_done", stage.take_off_if_unused)
    cluster.ctx.command("provisioning_requests", stage.provisioner.requests)
    return stage.started


COMPONENT = AddOn(NEEDS=("storage",), start=start)
