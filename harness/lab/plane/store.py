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
        for start in range(0, len(objects), _MOST_IN_A_TRANSACTION):
            rows = dict(map(_row, objects[start : start + _MOST_IN_A_TRANSACTION]))
            puts = [{"requestPut": {"key": key, "value": value}} for key, value in rows.items()]
            self._http.post("/v3/kv/txn", json={"success": puts}).raise_for_status()

    def close(self) -> None:
        self._http.close()
        os.close(self._folder)


def _row(body: Object) -> tuple[str, str]:
    metadata = {"uid": str(uuid.uuid4()), "creationTimestamp": timestamp(), "generation": 1}
    metadata |= body["metadata"] | {"resourceVersion": ""}
    group = body["apiVersion"].rpartition("/")[0]
    plural = "minions" if body["kind"] == "Node" else path_of("v1", body["kind"]).rpartition("/")[2]
    is_built_in = not group or (group.endswith(".k8s.io") and group != "apiextensions.k8s.io")
    parts = ["/registry", None if is_built_in else group, plural, metadata.get("namespace"), metadata["name"]]
    key, value = "/".join(map(str, filter(None, parts))), json.dumps(body | {"metadata": metadata})
    return b64encode(key.encode()).decode(), b64encode(value.encode()).decode()
