"""The lab's own small client for its API server. It shares nothing with the driver under test."""

import json
import re
import ssl
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NoReturn, Self

import httpx

from harness.core.target.policy import Deadline
from harness.core.waiting import poll
from harness.lab.supervisor.part import Started

Object = dict[str, Any]
Watches = dict[str, Callable[[str, Object], None]]


class LabApiError(Exception):
    def __init__(self, response: httpx.Response) -> None:
        super().__init__(
            f"{response.request.method} {response.url.path}: {response.status_code} {response.text[:600]}"
        )
        self.status = response.status_code


def kube_object(api_version: str, kind: str, name: str, namespace: str | None = None, **body: Any) -> Object:
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **body}


def timestamp() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def true_condition(kind: str, reason: str) -> Object:
    return {
        "type": kind,
        "status": "True",
        "reason": reason,
        "message": "",
        "lastTransitionTime": timestamp(),
    }


def path_of(api_version: str, kind: str, namespace: str | None = None, name: str | None = None) -> str:
    regular = re.sub("(?<![aeiou])y$", "ie", re.sub("s$", "se", kind.lower())) + "s"
    plural = kind.lower() if kind in ("Endpoints", "SecurityContextConstraints") else regular
    root = "/api/v1" if api_version == "v1" else f"/apis/{api_version}"
    return "/".join(filter(None, [root, namespace and f"namespaces/{namespace}", plural, name]))


def path_to(body: Object) -> str:
    metadata = body["metadata"]
    return path_of(body["apiVersion"], body["kind"], metadata.get("namespace"), metadata["name"])


def until(what: str, condition: Callable[[], object], seconds: float = 90) -> None:
    poll(what, condition, bool, Deadline("lab", seconds), longest_pause=0.2)


class LabApi:
    def __init__(self, server: str, pki: Path, user: str) -> None:
        tls = ssl.create_default_context(cafile=pki / "ca.crt")
        tls.load_cert_chain(pki / f"{user}.pem")
        self._user = user
        self._http = httpx.Client(base_url=server, verify=tls, trust_env=False, timeout=60)

    @classmethod
    def of(cls, cluster: Started) -> Self:
        """As the administrator of a cluster that is up."""
        return cls(cluster.info["server"], Path(cluster.info["pki"]), "admin")

    def request(
        self, method: str, path: str, body: object = None, content_type: str = "application/json"
    ) -> Object:
        content = None if body is None else json.dumps(body)
        response = self._http.request(method, path, content=content, headers={"Content-Type": content_type})
        if response.is_error:
            raise LabApiError(response)
        return (
            response.json() if "json" in response.headers.get("Content-Type", "") else {"text": response.text}
        )

    def get(self, path: str) -> Object:
        return self.request("GET", path)

    def find(self, path: str) -> Object | None:
        try:
            return self.get(path)
        except LabApiError as error:
            if error.status != 404:
                raise
            return None

    def create(self, body: Object) -> Object:
        return self.request(
            "POST", path_of(body["apiVersion"], body["kind"], body["metadata"].get("namespace")), body
        )

    def apply(self, body: Object, subresource: str = "") -> Object:
        query = f"?fieldManager={self._user}&force=true"
        return self.request(
            "PATCH", path_to(body) + subresource + query, body, "application/apply-patch+yaml"
        )

    def patch(self, path: str, patch: Object) -> Object:
        return self.request("PATCH", path, patch, "application/merge-patch+json")

    def delete(self, path: str) -> None:
        try:
            self.request("DELETE", path, {"propagationPolicy": "Background"})
        except LabApiError as error:
            if error.status != 404:
                raise

    def delete_all(self, objects: Sequence[Object], seconds: float = 90) -> None:
        """The last goes first. It returns when all are gone."""
        paths = [path_to(body) for body in reversed(objects)]
        for path in paths:
            self.delete(path)
        self.wait_until_gone(paths, seconds)

    def wait_until_gone(self, paths: Sequence[str], seconds: float) -> None:
        def left() -> list[str]:
            there = [path for path in paths if self.find(path)]
            # Kueue can look at a Topology just before it forgets the last flavor, and then never again.
            for topology in (path for path in there if "/topologies/" in path):
                with suppress(LabApiError):  # it may have gone since
                    self.patch(topology, {"metadata": {"annotations": {"touched": str(time.time())}}})
            return there

        poll("the objects to go", left, lambda there: not there, Deadline("lab", seconds), longest_pause=0.2)

    def follow(self, watches: Watches) -> None:
        """Runs each watch in a thread of its own, for as long as this process lives."""
        for watch in watches.items():
            threading.Thread(target=self.watch, args=watch, daemon=True).start()

    def watch(self, path: str, handle: Callable[[str, Object], None]) -> NoReturn:
        """Calls `handle` with each event. After any error it starts over, with ADDED for all that exists."""
        while True:
            try:
                url = httpx.URL(path).copy_add_param("watch", "true")
                with self._http.stream("GET", url, timeout=httpx.Timeout(10, read=None)) as response:
                    response.raise_for_status()
                    for line in response.iter_lines():
                        event = json.loads(line)
                        if event["type"] == "ERROR":
                            break
                        handle(event["type"], event["object"])
            except httpx.HTTPError as error:
                print(f"The watch of {path} broke: {error!r}")
            except Exception:
                traceback.print_exc()
            time.sleep(0.5)
