"""A tiny model server with metrics."""

from dataclasses import asdict, dataclass, replace

from harness.core.support.nested import merged
from harness.kube.labels import OWNER_LABEL
from harness.kube.objects import Object
from harness.kube.pods.cluster import Cluster
from harness.kube.pods.pod import Pod
from harness.kube.pods.spec import Program

PORT = 8080
_SCRAPED = {"prometheus.io/scrape": "true", "prometheus.io/port": str(PORT), "prometheus.io/path": "/metrics"}
_SHARE_OF_A_CALL = 1 / 3  # a batch and then its last request may each take this, within one exec


@dataclass(frozen=True)
class Destination:
    address: str = "localhost"
    port: int = PORT
    host: str = "localhost"
    path: str = "/v1/completions"
    tls: bool = False

    def for_caller(self, cluster: Cluster) -> Object:
        return asdict(self) | {"seconds": cluster.client.timeout * _SHARE_OF_A_CALL}


def model_server_pod(cluster: Cluster, name: str, base: Program, *, scraped: bool = False) -> Object:
    """Its answer, and the `workload` label of its metrics, is `name`. It has the helper `caller`."""
    program = replace(base, module="model_server", env={"WORKLOAD": name}, helpers=["caller"])
    pod = cluster.pod_manifest(name, program)
    annotated: Object = merged(pod, {"metadata": {"annotations": _SCRAPED}}) if scraped else pod
    return annotated


def expose(cluster: Cluster, name: str) -> None:
    """A Service of the same name, with no address outside the cluster."""
    cluster.create(cluster.render("model-service", name, extra_labels={OWNER_LABEL: name}, workload=name))


def wait_listening(cluster: Cluster, name: str) -> Pod:
    pod = cluster.wait_started(name, among=lambda: cluster.live_pods_of(name))[0]
    pod.wait_event("listening", "the model server to listen")
    return pod
