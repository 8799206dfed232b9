"""Kubernetes leaves a deleted namespace alone for 5 s, for the sake of other API servers. The lab has one."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import httpx

from harness.lab.cluster.api import LabApi, LabApiError, Object, path_of, path_to


@contextmanager
def removed_promptly(api: LabApi, selector: str) -> Iterator[None]:
    """Does the namespace controller's work sooner. Whatever does not go is left to that controller."""
    done = threading.Event()

    def work() -> None:
        while not done.wait(0.2):
            with suppress(LabApiError, httpx.HTTPError):
                for namespace in api.get(f"/api/v1/namespaces?labelSelector={selector}")["items"]:
                    if namespace["status"]["phase"] == "Terminating":
                        _remove_if_empty(api, {"apiVersion": "v1", "kind": "Namespace", **namespace})

    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def _remove_if_empty(api: LabApi, namespace: Object) -> None:
    name = namespace["metadata"]["name"]
    if api.get(path_of("v1", "Pod", name))["items"]:  # Stopping its pods is the run's own duty.
        return
    versions = [
        version["groupVersion"] for group in api.get("/apis")["groups"] for version in group["versions"]
    ]
    # One for each kind: that of the version which the server prefers, and lists first.
    collections = {
        (root.rpartition("/")[0], kind["name"]): f"{root}/namespaces/{name}/{kind['name']}"
        for root in ("/api/v1", *(f"/apis/{version}" for version in reversed(versions)))
        for kind in api.get(root)["resources"]
        if kind["namespaced"] and "deletecollection" in kind["verbs"]
    }
    filled = [path for path in collections.values() if api.get(path)["items"]]
    for path in filled:
        api.delete(path)
    if not any(api.get(path)["items"] for path in filled):
        api.request("PUT", f"{path_to(namespace)}/finalize", namespace | {"spec": {}})
