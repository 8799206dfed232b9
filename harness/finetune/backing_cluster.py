"""What a run has on its backing cluster. Everything here only reads."""

import base64
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Protocol

from harness.core.errors import Failure, Inconclusive
from harness.core.support.nested import leaves
from harness.core.target import Target
from harness.core.target.finetune import BackingCluster
from harness.core.timeline import not_checked, note, record
from harness.core.waiting import Overdue, poll
from harness.finetune.leaks import expect_no_leak
from harness.finetune.vendor import DispatchReceipt

Object = dict[str, Any]


class BackingClusterReader(Protocol):
    def get(self, path: str, **query: Any) -> Object | None:
        """None on a 404. Any other trouble raises an Inconclusive, with the reply's `status` if one came."""

    def text(self, path: str, **query: Any) -> str: ...


@contextmanager
def _if_permitted(check: str) -> Iterator[None]:
    """Read-only roles usually leave Secrets out."""
    try:
        yield
    except Inconclusive as error:
        if getattr(error, "status", None) != 403:
            raise
        not_checked(check, str(error))


class RunOnCluster:
    """One run's namespace, Helm release and pods, which are only read."""

    def __init__(
        self,
        view: BackingClusterReader,
        layout: BackingCluster,
        target: Target,
        name: str,
        receipt: DispatchReceipt,
    ) -> None:
        if not receipt.job_id and "{job_id}" in layout.namespace + layout.release:
            raise Inconclusive("finetune.backing_cluster uses {job_id}, and the dispatch gave none")
        fields = {"run_id": receipt.run_id, "job_id": receipt.job_id, "name": name}
        self.namespace = layout.namespace.format(**fields).lower()
        self.release = layout.release.format(**fields).lower()
        self._view, self._target = view, target
        self._release_seen = False
        self._path = f"/api/v1/namespaces/{self.namespace}"
        self._release_path = f"/api/v1/namespaces/{layout.release_namespace or self.namespace}/secrets"

    def namespace_state(self) -> str:
        found = self._view.get(self._path)
        if found is None:
            return "absent"
        return "terminating" if found["metadata"].get("deletionTimestamp") else "present"

    def release_state(self) -> str:
        records = self._items(self._release_path, labelSelector=f"owner=helm,name={self.release}")
        return "present" if records else "absent"

    def pods(self) -> list[Object]:
        """The pods in the run's namespace."""
        return self._items(f"{self._path}/pods")

    def wait_present(self) -> None:
        """Wait until the namespace and the release are there. Without this sighting, a later absence would
        prove only that the target's names are wrong.
        """
        try:
            self._wait("namespace", self.namespace_state, "present")
            with _if_permitted("The run's Helm release is gone after the delete"):
                self._wait("release", self.release_state, "present")
                self._release_seen = True
        except Overdue as overdue:
            raise Inconclusive(f"{overdue}. Check the names in finetune.backing_cluster.") from None

    def wait_gone(self) -> None:
        """Wait until both are gone."""
        self._wait("namespace", self.namespace_state, "absent")
        if self._release_seen:
            self._wait("release", self.release_state, "absent")

    def wait_pods(self) -> list[Object]:
        """Wait until the run has a pod."""
        return poll(f"a pod in {self.namespace}", self.pods, bool, self._target.deadline("finetune.start"))

    def describe_pods(self) -> str:
        phases = [f"pod {pod['metadata']['name']} {pod['status'].get('phase')}" for pod in self.pods()]
        return ", ".join(phases) or "no pod"

    def crash(self) -> str | None:
        """How a container crashed, if one did."""
        for pod in self.pods():
            for container in pod["status"].get("containerStatuses", []):
                for state in ("state", "lastState"):
                    if code := container.get(state, {}).get("terminated", {}).get("exitCode"):
                        return f"pod {pod['metadata']['name']} exited with status {code}"
        return None

    def expect_given(self, values: list[str]) -> None:
        """Fail unless each value is in a pod's spec, or in a ConfigMap or Secret that a pod refers to."""
        pods = self.wait_pods()
        maps = json.dumps([pods, self._items(f"{self._path}/configmaps")], ensure_ascii=False)
        missing = [value for value in values if value not in maps]
        with _if_permitted("Settings that are in no pod spec or ConfigMap are in a Secret"):
            secrets = "\n".join(self._referenced_values(pods)) if missing else ""
            if missing := [value for value in missing if value not in secrets]:
                raise Failure(f"No pod in {self.namespace} is given {', '.join(missing)}", expected=values)

    def expect_by_reference(self, secrets: Mapping[str, str]) -> None:
        """Fail unless these secrets reach the pods through a Secret, and are in no spec or ConfigMap."""
        pods = self.wait_pods()
        for pod in pods:
            expect_no_leak(secrets, f"the spec of pod {pod['metadata']['name']}", pod)
        expect_no_leak(secrets, "a ConfigMap", self._items(f"{self._path}/configmaps"))
        with _if_permitted("The Secrets that the pods refer to hold the right values"):
            referenced = set(self._referenced_values(pods))
            if missing := [name for name, value in secrets.items() if value not in referenced]:
                raise Failure(f"No pod in {self.namespace} refers to a Secret with {' or '.join(missing)}")

    def logs(self) -> Iterator[tuple[str, str]]:
        """The name and the log of every container that has started."""
        for pod in self.pods():
            name = pod["metadata"]["name"]
            for container in pod["status"].get("containerStatuses", []):
                if "waiting" not in container["state"]:
                    query = {"container": container["name"], "tailLines": 2000, "limitBytes": 2**20}
                    yield (
                        f"{name}/{container['name']}",
                        self._view.text(f"{self._path}/pods/{name}/log", **query),
                    )

    def _wait(self, part: str, read: Callable[[], str], wanted: str) -> None:
        name, live = f"{part} {record(part, getattr(self, part))}", wanted == "present"
        poll(
            f"{name} to be {wanted}",
            lambda: record(f"{part}_while_live" if live else f"{part}_after_delete", read()),
            lambda state: state == wanted,
            self._target.deadline("finetune.mirror" if live else "finetune.delete"),
            describe=lambda state: f"it is {state}, with {self.describe_pods()}",
        )
        note(f"{name} is {wanted}", part, "begin" if live else "end")

    def _referenced_values(self, pods: list[Object]) -> Iterator[str]:
        for pod in pods:
            spec = dict(leaves(pod["spec"]))
            for key, name in spec.items():
                if key[-2:] in (("secretKeyRef", "name"), ("secretRef", "name"), ("secret", "secretName")):
                    data = (self._view.get(f"{self._path}/secrets/{name}") or {}).get("data", {})
                    only = spec.get((*key[:-1], "key"))
                    for entry, value in data.items():
                        if only in (None, entry):
                            yield base64.b64decode(value).decode(errors="replace")

    def _items(self, path: str, **query: Any) -> list[Object]:
        if (listing := self._view.get(path, **query)) is None:
            raise Inconclusive(f"The backing cluster answers 404 for {path}")
        return list(listing["items"])
