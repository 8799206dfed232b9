"""The lab's bucket as a place for checkpoints, with an endpoint that pods can reach."""

from __future__ import annotations

from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from harness.lab.supervisor.part import Started, read_started

if TYPE_CHECKING:
    from harness.lab.cluster.cluster import LabCluster

ADD_ON = True
NEEDS = ("s3",)
GIVES = ("checkpoint_bucket",)


def start(cluster: LabCluster) -> Started:
    from harness.lab.components.s3.part import storage_section

    cluster.ctx.wait_until(
        "the S3 server", lambda: read_started(cluster.ctx.lab_folder, "s3") is not None, 180
    )
    s3 = read_started(cluster.ctx.lab_folder, "s3")
    assert s3
    inside = cluster.network.expose(urlsplit(s3.info["endpoint"]).port or 80)
    resume = {"storage": storage_section(s3.info, "checkpoints"), "pod_endpoint": f"http://{inside}"}
    return Started(target={"cluster": {"resume": resume}})
