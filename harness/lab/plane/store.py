"""The plane's etcd, on a socket in the plane's own folder."""

import json
import os
import uuid
from base64 import b64encode
from collections.abc import Sequence
from pathlib import Path

import httpx

from harness.lab.cluster.api import Object, path_of, timestamp

# etcd wants a socket's name to look like a host and a port.
CLIENTS, _PEERS = "unix://etcd:1", "unix://etcd:2"
ARGUMENTS = (
    "--data-dir=etcd",
    f"--listen-client-urls={CLIENTS}",
    f"--advertise-client-urls={CLIENTS}",
    f"--listen-peer-urls={_PEERS}",
    f"--initial-advertise-peer-urls={_PEERS}",
    f"--initial-cluster=default={_PEERS}",
    "--heartbeat-interval=50",
    "--election-timeout=250",
    f"--max-request-bytes={2**27}",
    "--unsafe-no-fsync",
    "--logger=zap",
    "--log-level=error",
)
_MOST_IN_A_TRANSACTION = 128


class Store:
    def __init__(self, folder: Path) -> None:
        # A socket's path may have 107 bytes, and a temporary folder's can be longer.
        self._folder = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        socket = f"/proc/self/fd/{self._folder}/{CLIENTS.removeprefix('unix://')}"
        transport = httpx.HTTPTransport(uds=socket, verify=False)
        self._http = httpx.Client(transport=transport, base_url="http://etcd", trust_env=False, timeout=60)

    def is_ready(self) -> bool:
        return self._http.get("/health").is_success

    def put(self, objects: Sequence[Object]) -> None:
        """As from a backup: in this order, and with the uid, the creation time and the status that each has."""
        self._send(
            [{"requestPut": {"key": key, "value": one}} for key, one in dict(map(_row, objects)).items()]
        )

    def delete(self, objects: Sequence[Object]) -> None:
        """In this order, whatever their finalizers."""
        self._send([{"requestDeleteRange": {"key": _key(body)}} for body in objects])

    def _send(self, requests: list[Object]) -> None:
        for start in range(0, len(requests), _MOST_IN_A_TRANSACTION):
            some = requests[start : start + _MOST_IN_A_TRANSACTION]
            self._http.post("/v3/kv/txn", json={"success": some}).raise_for_status()

    def close(self) -> None:
        self._http.close()
        os.close(self._folder)


def _row(body: Object) -> tuple[str, str]:
    metadata = {"uid": str(uuid.uuid4()), "creationTimestamp": timestamp(), "generation": 1}
    metadata |= body["metadata"] | {"resourceVersion": ""}
    return _key(body), b64encode(json.dumps(body | {"metadata": metadata}).encode()).decode()


def _key(body: Object) -> str:
    group, metadata = body["apiVersion"].rpartition("/")[0], body["metadata"]
    plural = "minions" if body["kind"] == "Node" else path_of("v1", body["kind"]).rpartition("/")[2]
    is_built_in = not group or (group.endswith(".k8s.io") and group != "apiextensions.k8s.io")
    parts = ["/registry", None if is_built_in else group, plural, metadata.get("namespace"), metadata["name"]]
    return b64encode("/".join(map(str, filter(None, parts))).encode()).decode()
