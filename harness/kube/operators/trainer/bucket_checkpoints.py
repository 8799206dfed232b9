"""Checkpoints in an S3 bucket, which pods reach by signed URLs and the harness reads by itself."""

import hashlib
import json
from functools import cached_property
from typing import Any

from harness.core.cases.footprint import declares
from harness.core.clients.storage import StorageError
from harness.core.errors import Failure
from harness.core.secrets import protect
from harness.kube.case.placeholder import observation
from harness.kube.cleanup.bucket_folders import folder_entry, place_of
from harness.kube.operators.trainer.keys import TrainerKeys
from harness.kube.pods.cluster import Cluster
from harness.kube.pods.pod import Pod
from harness.kube.pods.spec import Program

_SLOTS, _PARTS = 3, ("weights", "optimizer")
_LONGEST_SIGNATURE = 7 * 86400


@declares(needs=["checkpoint_bucket"], creates=["ConfigMap"])
class BucketCheckpoints:
    """A folder in the bucket that `cluster.resume.storage` names."""

    save_every = 10

    def __init__(self, cluster: Cluster) -> None:
        resume = cluster.settings.of(TrainerKeys).resume
        assert resume.storage
        self._cluster, self._storage = cluster, resume.storage
        self._bucket = cluster.bucket(self._storage)

    @cached_property
    def _folder(self) -> str:
        """An object has no labels, so a ConfigMap stands for the folder: removing it removes the folder first."""
        cluster, name = self._cluster, self._cluster.name("checkpoints")
        self._bucket.check_access()
        # In the ledger too, in case somebody else removes the ConfigMap.
        cluster.case.run.ledger.add(folder_entry(self._bucket, name, cluster.case.tag))
        cluster.create(cluster.render("config-map", name, data={"bucket": place_of(self._bucket, name)}))
        return name

    def program(self) -> Program:
        endpoint = self._cluster.settings.of(TrainerKeys).resume.pod_endpoint or self._storage.endpoint
        signer = self._cluster.bucket(self._storage.model_copy(update={"endpoint": endpoint})).client
        names = [f"slot-{slot}/{part}" for slot in range(_SLOTS) for part in (*_PARTS, "COMPLETE")]
        calls = [*(("GET", name) for name in (*names, "stall", "finish")), *(("PUT", name) for name in names)]
        seconds = min(int(self._cluster.lifetime), _LONGEST_SIGNATURE)
        urls = {}
        for method, name in calls:
            where = self._where(name) | (
                {"ContentType": "application/octet-stream"} if method == "PUT" else {}
            )
            urls[f"{method} {name}"] = url = signer.generate_presigned_url(
                f"{method.lower()}_object", where, seconds
            )
            protect(url.partition("Signature=")[2].partition("&")[0])
        return Program("train_s3", [str(self.save_every)], env={"URLS": json.dumps(urls)})

    def tell(self, name: str) -> None:
        """Writes `stall` or `finish`, which the payload looks for."""
        with self._bucket.explained(f"write {name}"):
            self._bucket.client.put_object(**self._where(name), Body=b"")

    def wait_filled(self, pod: Pod) -> None:
        """Until every slot has had a checkpoint, so that a cut upload leaves one that is half old and half new."""

        def ended(_: object) -> str | None:
            pod.check()
            return pod.describe() if pod.ending else None

        wanted = _SLOTS * self.save_every
        self._cluster.observer.poll(
            f"a complete checkpoint of step {wanted} in the bucket",
            self.newest_complete,
            lambda step: step >= wanted,
            self._cluster.deadline("payload"),
            terminal=ended,
            describe=lambda step: f"the newest is of step {step}; {pod.describe()}",
            longest_pause=1,
        )

    @observation
    def newest_complete(self) -> int:
        return max(
            (steps["weights"] or 0 for steps, whole in map(self._slot, range(_SLOTS)) if whole), default=0
        )

    @observation
    def require_torn(self, step: int) -> None:
        """The first part of that step's checkpoint arrived, and nothing of the upload that was cut."""
        steps, whole = self._slot(step // self.save_every % _SLOTS)
        expected = {"weights": step, "optimizer": step - _SLOTS * self.save_every}
        if whole or steps != expected:
            found = ", ".join(
                f"{part} {'cut short or gone' if at is None else f'of step {at}'}"
                for part, at in steps.items()
            )
            raise Failure(
                f"After an upload was cut, the bucket holds {found}", expected=expected, observed=steps
            )

    def _slot(self, slot: int) -> tuple[dict[str, int | None], bool]:
        parts = {part: self._read(f"slot-{slot}/{part}") for part in _PARTS}
        digests = {part: hashlib.sha256(body).hexdigest() for part, body in parts.items()}
        steps = {part: _parsed(body).get("step") for part, body in parts.items()}
        return steps, _parsed(self._read(f"slot-{slot}/COMPLETE")) == digests

    def _read(self, name: str) -> bytes:
        try:
            with self._bucket.explained(f"read {name}"):
                return bytes(self._bucket.client.get_object(**self._where(name))["Body"].read())
        except StorageError as error:
            if error.status != 404:
                raise
            return b""

    def _where(self, name: str) -> dict[str, str]:
        return {"Bucket": self._bucket.name, "Key": self._bucket.key(self._folder, name)}


def _parsed(body: bytes) -> dict[str, Any]:
    try:
        return dict(json.loads(body))
    except ValueError:
        return {}
