"""A stand-in for Cluster Autoscaler's side of a ProvisioningRequest. It counts each, grants it, and adds no node."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import httpx

from harness.lab.cluster.api import LabApiError, Object, kube_object, path_of, path_to, true_condition, until
from harness.lab.cluster.cluster import LabCluster

GROUP = "autoscaling.x-k8s.io"
_VERSION = {
    "name": "v1",
    "served": True,
    "storage": True,
    "subresources": {"status": {}},
    "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}},
}
_CRD = kube_object(
    "apiextensions.k8s.io/v1",
    "CustomResourceDefinition",
    f"provisioningrequests.{GROUP}",
    spec={
        "group": GROUP,
        "scope": "Namespaced",
        "names": {"kind": "ProvisioningRequest", "plural": "provisioningrequests"},
        "versions": [_VERSION],
    },
)


class Provisioner:
    def __init__(self, cluster: LabCluster) -> None:
        self._cluster = cluster
        self._seen: dict[str, str] = {}

    def requests(self) -> list[str]:
        """The name of each request since it started."""
        return list(self._seen.values())

    @contextmanager
    def running(self) -> Iterator[None]:
        """Kueue looks for the kind only as it starts."""
        cluster, stopped = self._cluster, threading.Event()
        answering = threading.Thread(target=self._answer_until, args=[stopped], daemon=True)
        self._seen = {}
        cluster.install_crds([_CRD])
        answering.start()
        try:
            cluster.daemons.notice([GROUP])
            yield
        finally:
            stopped.set()
            answering.join()
            cluster.api.delete(path_to(_CRD))
            until("ProvisioningRequest to go", lambda: not cluster.api.find(path_to(_CRD)))
            cluster.daemons.notice([GROUP])

    def _answer_until(self, stopped: threading.Event) -> None:
        while not stopped.wait(0.2):
            try:
                for request in self._cluster.api.get(path_of(f"{GROUP}/v1", "ProvisioningRequest"))["items"]:
                    self._grant(request)
            except (LabApiError, httpx.HTTPError) as error:  # the next round tries again
                print(f"provisioner: {error}")

    def _grant(self, request: Object) -> None:
        self._seen[request["metadata"]["uid"]] = request["metadata"]["name"]
        if "status" not in request:
            conditions = [true_condition(kind, kind) for kind in ("Accepted", "Provisioned")]
            self._cluster.api.patch(f"{path_to(request)}/status", {"status": {"conditions": conditions}})
