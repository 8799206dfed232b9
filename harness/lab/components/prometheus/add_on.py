"""Prometheus as an add-on of the lab's cluster. It is a pod, since the API server proxies to nothing else."""

import json
import shutil
from pathlib import Path

from harness.core.capabilities import Need
from harness.lab.cluster import images
from harness.lab.cluster.api import kube_object, path_of
from harness.lab.cluster.cluster import LabCluster
from harness.lab.cluster.network import GATEWAY
from harness.lab.install.programs import conda_env
from harness.lab.supervisor.components import AddOn
from harness.lab.supervisor.part import PartContext, Started

VERSION = "2.34.0"
NAMESPACE = "monitoring"
_ANNOTATION = "__meta_kubernetes_pod_annotation_prometheus_io_"
# As in the usual charts, labels are not honoured: an exporter's `pod` becomes `exported_pod`.
_RELABELLING = [
    {"source_labels": [f"{_ANNOTATION}scrape"], "regex": "true", "action": "keep"},
    {"source_labels": ["__meta_kubernetes_pod_phase"], "regex": "Running", "action": "keep"},
    {
        "source_labels": ["__meta_kubernetes_pod_ip", f"{_ANNOTATION}port"],
        "separator": ":",
        "target_label": "__address__",
    },
    {"source_labels": ["__meta_kubernetes_namespace"], "target_label": "namespace"},
    {"source_labels": ["__meta_kubernetes_pod_name"], "target_label": "pod"},
]


def install(ctx: PartContext) -> Path:
    return conda_env("prometheus", [f"prometheus=={VERSION}"], ctx.say) / "bin" / "prometheus"


def start(cluster: LabCluster) -> Started:
    if not cluster.nodes:
        return Started()
    node = cluster.nodes[0]
    (home := node.folder / "prometheus").mkdir(exist_ok=True)
    shutil.copy(install(cluster.ctx), home)
    credential = cluster.authority.kubeconfig("prometheus", server=f"https://{GATEWAY}:{cluster.api_port}")
    shutil.copy(credential, home / "kubeconfig")
    pods = {"role": "pod", "kubeconfig_file": "/home/kubeconfig"}
    job = {"job_name": "pods", "kubernetes_sd_configs": [pods], "relabel_configs": _RELABELLING}
    (home / "config.json").write_text(
        json.dumps({"global": {"scrape_interval": "2s"}, "scrape_configs": [job]})
    )
    container = {
        "name": "prometheus",
        "image": images.PAUSE,
        "command": ["/home/prometheus", "--config.file=/home/config.json", "--storage.tsdb.path=/home/data"],
        "securityContext": {"runAsUser": 0},
        "volumeMounts": [{"name": "home", "mountPath": "/home"}],
    }
    volume = {"name": "home", "hostPath": {"path": "/run/lab/node/prometheus"}}
    labels = {"app.kubernetes.io/name": "prometheus"}
    spec = {"nodeName": node.name, "containers": [container], "volumes": [volume]}
    pod = kube_object("v1", "Pod", "prometheus", NAMESPACE, spec=spec)
    ports = [{"name": "web", "port": 9090}]
    service = kube_object("v1", "Service", "prometheus", NAMESPACE, spec={"selector": labels, "ports": ports})
    pod["metadata"]["labels"] = service["metadata"]["labels"] = labels
    cluster.apply([kube_object("v1", "Namespace", NAMESPACE), service, pod])
    ready = path_of("v1", "Service", NAMESPACE, "prometheus:9090/proxy/-/ready")
    cluster.ctx.wait_until(
        "Prometheus to answer", lambda: cluster.api.get(ready), 180, log=f"{node.name}-kubelet"
    )
    return Started(
        target={"cluster": {"platform_services": True}}, info={"versions": {"prometheus": VERSION}}
    )


COMPONENT = AddOn(GIVES=(Need.MONITORING,), install=install, start=start)
