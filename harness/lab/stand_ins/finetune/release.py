"""A full fine-tune on the lab's cluster: a namespace, a Secret, a pod and a Helm release record."""

import base64
import gzip
import json
import ssl
import time
from collections.abc import Callable
from pathlib import Path
from threading import Thread
from typing import Any

import httpx

from harness.lab.stand_ins.finetune.workload import PAYLOAD, TrainerSpec

RELEASES = "finetune-system"
_STATUS_OF = {"Pending": "PENDING", "Running": "RUNNING", "Succeeded": "COMPLETED", "Failed": "FAILED"}
_PATIENCE = 120


class NamespacesApi:
    """Just enough of a client for the lab's cluster. Paths start below /api/v1/namespaces."""

    def __init__(self, server: str, pki: Path) -> None:
        tls = ssl.create_default_context(cafile=pki / "ca.crt")
        tls.load_cert_chain(pki / "admin.pem")
        self._root = f"{server}/api/v1/namespaces"
        self._client = httpx.Client(verify=tls, trust_env=False, timeout=30)

    def call(self, method: str, path: str, body: Any = None) -> httpx.Response:
        """Rides out a restart of the API server or of a webhook. 404 and 409 are the caller's to read."""
        deadline = time.monotonic() + _PATIENCE
        while True:
            try:
                response = self._client.request(method, self._root + path, json=body)
                if response.is_success or response.status_code in (404, 409):
                    return response
                problem, lasting = response.text, response.status_code < 429
            except httpx.TransportError as error:
                problem, lasting = repr(error), False
            if lasting or time.monotonic() > deadline:
                raise RuntimeError(f"{method} {path}: {problem}")
            time.sleep(0.2)

    def exists(self, path: str) -> bool:
        return self.call("GET", path).is_success


def _wait(condition: Callable[[], bool]) -> None:
    while not condition():
        time.sleep(0.1)


def _literal(text: str) -> str:
    """Kubernetes would expand $(NAME) and halve $$."""
    return text.replace("$", "$$")


class HelmRelease:
    def __init__(
        self, kube: NamespacesApi, image: str, is_on: Callable[[str], bool], job: TrainerSpec
    ) -> None:
        self._kube, self._image, self._is_on, self._job = kube, image, is_on, job
        self._namespace, self._name = f"run-{job.run_id}", f"train-{job.run_id}"
        self._record = f"sh.helm.release.v1.{self._name}.v1"
        self._pod = f"/{self._namespace}/pods/trainer"

    def start(self) -> None:
        inside, trainer = f"/{self._namespace}", {"metadata": {"name": "trainer"}}
        self._kube.call("POST", f"/{RELEASES}/secrets", self._helm_record())
        self._kube.call("POST", "", {"metadata": {"name": self._namespace}})
        self._kube.call(
            "POST", f"{inside}/serviceaccounts", trainer | {"automountServiceAccountToken": False}
        )
        self._kube.call("POST", f"{inside}/secrets", trainer | {"stringData": self._job.secret})
        self._kube.call("POST", f"{inside}/pods", trainer | {"spec": self._pod_spec()})

    def state(self) -> tuple[str, str | None]:
        found = self._kube.call("GET", self._pod)
        if not found.is_success:
            return "FAILED", "the trainer's pod is gone"
        status = found.json()["status"]
        ended = (status.get("containerStatuses") or [{}])[0].get("state", {}).get("terminated")
        if ended:
            code = ended["exitCode"]
            return ("FAILED", f"the trainer exited with status {code}") if code else ("COMPLETED", None)
        return _STATUS_OF.get(status["phase"], "RUNNING"), status.get("message")

    def logs(self) -> str:
        found = self._kube.call("GET", f"{self._pod}/log") if self.state()[0] != "PENDING" else None
        return found.text if found and found.is_success else ""

    def remove(self) -> None:
        self._unless("namespace-stays", self._remove_namespace)
        self._unless(
            "release-stays", lambda: self._kube.call("DELETE", f"/{RELEASES}/secrets/{self._record}")
        )

    def _unless(self, switch: str, removal: Callable[[], object]) -> None:
        """Under a fault the removal is put off until the switch is off again, so the lab ends up clean."""

        def later() -> None:
            _wait(lambda: not self._is_on(switch))
            removal()

        if self._is_on(switch):
            Thread(target=later, daemon=True).start()
        else:
            removal()

    def _remove_namespace(self) -> None:
        inside = f"/{self._namespace}"
        self._kube.call("DELETE", self._pod)
        _wait(lambda: not self._kube.exists(self._pod))
        self._kube.call("DELETE", inside)
        # Kubernetes would wait 5 s before emptying it. Once it is empty, finalizing it is safe.
        for kind in ("secrets", "configmaps", "serviceaccounts", "events"):
            self._kube.call("DELETE", f"{inside}/{kind}")
        self._kube.call("PUT", f"{inside}/finalize", {"metadata": {"name": self._namespace}, "spec": {}})
        _wait(lambda: not self._kube.exists(inside))

    def _helm_record(self) -> dict[str, Any]:
        release = {"name": self._name, "namespace": RELEASES, "version": 1, "info": {"status": "deployed"}}
        labels = {"owner": "helm", "name": self._name, "status": "deployed", "version": "1"}
        return {
            "metadata": {"name": self._record, "labels": labels},
            "type": "helm.sh/release.v1",
            "stringData": {"release": base64.b64encode(gzip.compress(json.dumps(release).encode())).decode()},
        }

    def _pod_spec(self) -> dict[str, Any]:
        plain, secret = self._job.plain, self._job.secret
        env: list[dict[str, Any]] = [
            {"name": name, "value": _literal(value)} for name, value in plain.items()
        ]
        env += [
            {"name": name, "valueFrom": {"secretKeyRef": {"name": "trainer", "key": name}}}
            for name in secret
            if name not in plain
        ]
        command = ["python3", "-S", "-c", _literal(PAYLOAD.read_text())]
        return {
            "restartPolicy": "Never",
            "serviceAccountName": "trainer",
            "terminationGracePeriodSeconds": 1,
            "containers": [
                {
                    "name": "trainer",
                    "image": self._image,
                    "imagePullPolicy": "Never",
                    "command": command,
                    "env": env,
                }
            ],
        }
