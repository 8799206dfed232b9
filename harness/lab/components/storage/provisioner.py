"""A provisioner of RWX volumes: each is one host folder that every node sees."""

import shutil
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.lab.cluster.api import LabApi, Object, Watches
from harness.lab.components.storage import STORAGE_CLASS

_PROVISIONER = "lab.mlconform.dev/folders"
_PROVISIONED_BY = "pv.kubernetes.io/provisioned-by"


@dataclass(frozen=True)
class StorageHabits:
    seconds: float = 0
    """How long a volume takes to provision."""
    least_gib: int = 0
    """Every volume is this large, as on a file service with a minimum size."""
    root_owned: bool = False
    """Mode 0755, until a pod's `fsGroup` changes that."""


class Provisioner:
    def __init__(self, api: LabApi, volumes: Path, nodes: Sequence[Path], switches: Path) -> None:
        self._api = api
        self._volumes = volumes
        self._nodes = nodes
        self._switches = switches
        self._habits = StorageHabits()
        self._waiting: set[str] = set()

    def configure(self, patch: Object | None = None) -> None:
        self._habits = StorageHabits(**patch or {})

    def watches(self) -> Watches:
        return {
            "/api/v1/persistentvolumeclaims": self._on_claim,
            "/api/v1/persistentvolumes": self._on_volume,
        }

    def start(self) -> None:
        default = {"storageclass.kubernetes.io/is-default-class": "true"}
        self._api.apply(
            {
                "apiVersion": "storage.k8s.io/v1",
                "kind": "StorageClass",
                "metadata": {"name": STORAGE_CLASS, "annotations": default},
                "provisioner": _PROVISIONER,
                "reclaimPolicy": "Delete",
            }
        )

    def _on_claim(self, event: str, claim: Object) -> None:
        metadata, spec = claim["metadata"], claim["spec"]
        ours = metadata.get("annotations", {}).get("volume.kubernetes.io/storage-provisioner") == _PROVISIONER
        if event == "DELETED" or not ours or spec.get("volumeName"):
            return
        if not self._habits.seconds:
            self._provision(claim)
        elif metadata["uid"] not in self._waiting:
            self._waiting.add(metadata["uid"])
            threading.Timer(self._habits.seconds, self._provision, [claim]).start()

    def _provision(self, claim: Object) -> None:
        metadata, spec, least = claim["metadata"], claim["spec"], self._habits.least_gib
        name = f"pvc-{metadata['uid']}"
        storage_class = self._api.get(f"/apis/storage.k8s.io/v1/storageclasses/{spec['storageClassName']}")
        self._api.apply(
            {
                "apiVersion": "v1",
                "kind": "PersistentVolume",
                "metadata": {"name": name, "annotations": {_PROVISIONED_BY: _PROVISIONER}},
                "spec": {
                    "accessModes": spec["accessModes"],
                    "capacity": {
                        "storage": f"{least}Gi" if least else spec["resources"]["requests"]["storage"]
                    },
                    "claimRef": {"apiVersion": "v1", "kind": "PersistentVolumeClaim"}
                    | {key: metadata[key] for key in ("namespace", "name", "uid")},
                    **self._source(name),
                    "persistentVolumeReclaimPolicy": storage_class["reclaimPolicy"],
                    "storageClassName": spec["storageClassName"],
                },
            }
        )

    def _on_volume(self, event: str, volume: Object) -> None:
        metadata = volume["metadata"]
        if metadata.get("annotations", {}).get(_PROVISIONED_BY) != _PROVISIONER:
            return
        released = volume.get("status", {}).get("phase") == "Released"
        if event == "DELETED" or (released and volume["spec"]["persistentVolumeReclaimPolicy"] == "Delete"):
            shutil.rmtree(self._volumes / metadata["name"], ignore_errors=True)
            for node in self._nodes:
                (node / "split" / metadata["name"]).unlink(missing_ok=True)
            if not metadata.get("deletionTimestamp"):
                self._api.delete(f"/api/v1/persistentvolumes/{metadata['name']}")

    def _source(self, name: str) -> Object:
        path = self._make_folder(name)
        if not self._habits.root_owned:
            return {"hostPath": {"path": path}}
        (self._volumes / name).chmod(0o755)
        # The kubelet applies fsGroup to a local volume, and never to a hostPath.
        any_node = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "Exists"}]}
        return {"local": {"path": path}, "nodeAffinity": {"required": {"nodeSelectorTerms": [any_node]}}}

    def _make_folder(self, name: str) -> str:
        """Returns the volume's path as the nodes see it."""
        _make_open_folder(self._volumes / name)
        if not (self._switches / "split-volumes").exists():
            return f"/run/lab/volumes/{name}"
        for node in self._nodes:
            _make_open_folder(self._volumes / name / node.name)
            if not (link := node / "split" / name).is_symlink():
                link.symlink_to(f"/run/lab/volumes/{name}/{node.name}")
        return f"/run/lab/node/split/{name}"


def _make_open_folder(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    folder.chmod(0o777)
