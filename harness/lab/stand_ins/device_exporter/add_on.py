"""The stand-in exporter as an add-on of the lab's cluster. Its command `configure` takes `exporter.py`'s settings."""

import json
import shutil
from pathlib import Path
from typing import Any

from harness.core.capabilities import Need
from harness.core.support.files import write_atomically
from harness.lab.cluster import images
from harness.lab.cluster.api import kube_object, path_of
from harness.lab.cluster.cluster import ACCELERATORS, LabCluster
from harness.lab.cluster.network import GATEWAY
from harness.lab.supervisor.components import AddOn
from harness.lab.supervisor.part import Started

NAMESPACE, NAME = "gpu-operator", "stand-in-dcgm-exporter"
_STAND_IN = (
    "The accelerator exporter is a stand-in. It reports each pod's real CPU and memory use under the vendors' "
    "metric names, and no device is behind them."
)


def start(cluster: LabCluster) -> Started:
    if not cluster.nodes:
        return Started()
    homes = [node.folder / "exporter" for node in cluster.nodes]
    credential = cluster.authority.kubeconfig("exporter").with_suffix(".pem")

    def configure(**settings: Any) -> None:
        for home in homes:
            write_atomically(home / "settings.json", json.dumps(settings))

    configure()
    for home in homes:
        for file in (
            Path(__file__).with_name("exporter.py"),
            credential,
            cluster.authority.folder / "ca.crt",
        ):
            shutil.copy(file, home)
    container = {
        "name": "exporter",
        "image": images.PYTHON,
        "command": [
            "python3",
            "-u",
            "/home/exporter.py",
            f"https://{GATEWAY}:{cluster.api_port}",
            str(ACCELERATORS),
        ],
        "env": [{"name": "NODE", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}],
        "ports": [{"name": "metrics", "containerPort": 9400}],
        "readinessProbe": {"tcpSocket": {"port": 9400}, "periodSeconds": 2, "timeoutSeconds": 10},
        "securityContext": {"runAsUser": 0},
        "volumeMounts": [{"name": "home", "mountPath": "/home"}],
    }
    labels, scraped = {"app": NAME}, {"prometheus.io/scrape": "true", "prometheus.io/port": "9400"}
    volume = {"name": "home", "hostPath": {"path": "/run/lab/node/exporter"}}
    template = {
        "metadata": {"labels": labels, "annotations": scraped},
        "spec": {"hostPID": True, "containers": [container], "volumes": [volume]},
    }
    spec = {"selector": {"matchLabels": labels}, "template": template}
    cluster.apply(
        [
            kube_object("v1", "Namespace", NAMESPACE),
            kube_object("apps/v1", "DaemonSet", NAME, NAMESPACE, spec=spec),
        ]
    )
    path = path_of("apps/v1", "DaemonSet", NAMESPACE, NAME)
    cluster.ctx.wait_until(
        "the exporter on every node",
        lambda: cluster.api.get(path)["status"]["numberReady"] >= len(homes),
        180,
        log=f"{cluster.nodes[0].name}-kubelet",
    )
    cluster.ctx.command("configure", configure)
    return Started(
        target={"cluster": {"platform_services": True}, "stand_ins": {str(Need.DEVICE_METRICS): _STAND_IN}}
    )


COMPONENT = AddOn(GIVES=(Need.DEVICE_METRICS,), start=start)
