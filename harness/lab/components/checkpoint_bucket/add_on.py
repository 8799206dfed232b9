"""The lab's bucket as a place for checkpoints, with an endpoint that pods can reach."""

from urllib.parse import urlsplit

from harness.lab.cluster.cluster import LabCluster
from harness.lab.components.s3.part import storage_section
from harness.lab.supervisor.components import AddOn
from harness.lab.supervisor.part import Started


def start(cluster: LabCluster) -> Started:
    s3 = cluster.ctx.wait_for("s3")
    inside = cluster.network.expose(urlsplit(s3.info["endpoint"]).port or 80)
    resume = {"storage": storage_section(s3.info, "checkpoints"), "pod_endpoint": f"http://{inside}"}
    return Started(target={"cluster": {"resume": resume}})


COMPONENT = AddOn(NEEDS=("s3",), GIVES=("checkpoint_bucket",), start=start)
