"""The DRA driver as an add-on of the lab's cluster."""

import json
import sys
from pathlib import Path

from harness.core.capabilities import Need
from harness.lab.cluster.api import path_of
from harness.lab.cluster.cluster import LabCluster
from harness.lab.cluster.daemons import Daemon
from harness.lab.components.dra import DRIVER
from harness.lab.supervisor.components import AddOn
from harness.lab.supervisor.part import Started


def start(cluster: LabCluster) -> Started:
    roots = {node.name: str(node.root) for node in cluster.nodes}
    if not roots:
        return Started()

    def withdraw_devices() -> None:
        """As the kubelet would, half a minute later."""
        for node in roots:
            cluster.api.delete(path_of("resource.k8s.io/v1", "ResourceSlice", name=f"{node}-{DRIVER}"))

    # In a process of its own, since gRPC's threads do not survive the keeper's forks.
    daemon = Daemon(
        [sys.executable, "-u", "-m", "harness.lab.components.dra.driver", cluster.server, json.dumps(roots)],
        lambda: cluster.daemons.logged("dra", "The devices are published"),
        {"PYTHONPATH": str(Path(__file__).parents[4])},
        after_stop=withdraw_devices,
    )
    cluster.daemons.run("dra", daemon)
    return Started(target={"cluster": {"device_class": DRIVER}})


COMPONENT = AddOn(GIVES=(Need.DRA,), STANDARD=True, start=start)
