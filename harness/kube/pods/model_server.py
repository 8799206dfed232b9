"""A tiny model server with metrics, and payloads that do as they are asked over `exec`."""

from dataclasses import asdict, dataclass
from typing import Any

from harness.core.errors import Inconclusive
from harness.core.support.nested import dig, merged
from harness.kube.labels import OWNER_LABEL
from harness.kube.objects import Object
from harness.kube.pods.cluster import Cluster
from harness.kube.pods.pod import Pod
from harness.kube.pods.spec import Program

PORT = 8080
_SCRAPED = {"prometheus.io/scrape": "true", "prometheus.io/port": str(PORT), "prometheus.io/path": "/metrics"}
_SHARE_OF_A_CALL = 1 / 3  # a batch and then its last request may each take this, within one exec


class PodHelper:
    """One of the payloads that a pod was shipped with, run beside its own program."""

    def __init__(self, cluster: Cluster, pod: Pod, module: str) -> None:
        self.pod = pod
        command = ["python3", "-u", "-m", f"payload.{module}"]
        self._process = cluster.observer.process_in(cluster.path("Pod", pod.name), pod.container, command)
        cluster.case.stack.callback(self._process.close)

    def call(self, operation: str, *arguments: object) -> Any:
        return self._process.ask([operation, *arguments], self._still_there)

    def _still_there(self) -> None:
        self.pod.check()
        if self.pod.gone or self.pod.ending:
            raise Inconclusive(f"A pod of the case ended: {self.pod.describe()}")


@dataclass(frozen=True)
class Destination:
    address: str = "localhost"
    port: int = PORT
    host: str = "localhost"
    path: str = "/v1/completions"
    tls: bool = False

    def for_caller(self, cluster: Cluster) -> Object:
        return asdict(self) | {"seconds": cluster.client.timeout * _SHARE_OF_A_CALL}


def address_of(pod: Pod) -> str:
    return str(dig(pod.obj, "status", "podIP", default=""))


def model_server_pod(cluster: Cluster, name: str, *, scraped: bool = False, **program: Any) -> Object:
    """Its answer, and the `workload` label of its metrics, is `name`. It has the payload `caller` too."""
    pod = cluster.pod_manifest(
        name, Program("model_server", env={"WORKLOAD": name}, **program), None, "caller"
    )
    annotated: Object = merged(pod, {"metadata": {"annotations": _SCRAPED}}) if scraped else pod
    return annotated


def expose(cluster: Cluster, name: str) -> None:
    """A Service of the same name, with no address outside the cluster."""
    labels = {OWNER_LABEL: name}
    cluster.create(cluster.render("model-service", name, extra_labels=labels, workload=name))


def wait_listening(cluster: Cluster, name: str) -> Pod:
    pod = cluster.wait_started(name, lambda: [pod for pod in cluster.pods_of(name) if not pod.leaving])[0]
    pod.wait_event("listening", "the model server to listen")
    return pod
