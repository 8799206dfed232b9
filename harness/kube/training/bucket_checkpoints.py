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
from harness.kube.pods.cluster import Cluster
from harness.kube.pods.pod import Pod
from harness.kube.pods.spec import Program
from harness.kube.training.keys import ResumeKeys
from harness.kube.training.operator import BUCKET
from harness.kube.training.recipes import uninterrupted_digest

_SLOTS, _FILES = 3, ("weights", "optimizer")
_LONGEST_SIGNATURE = 7 * 86400


@declares(needs=[BUCKET], creates=["ConfigMap"])
class BucketCheckpoints:
    """A folder of the case's own in the bucket that `cluster.resume.storage` names, which teardown removes."""

    save_every = 10

    def __init__(self, cluster: Cluster) -> None:
        resume = cluster.settings.of(ResumeKeys).resume
        assert resume.storage
        self._cluster, self._bucket = cluster, cluster.bucket(resume.storage)
        for_pods = {"endpoint": resume.pod_endpoint or resume.storage.endpoint}
        self._signer = cluster.bucket(resume.storage.model_copy(update=for_pods))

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
        """Training that saves to the folder by signed URLs, so that its pod needs no keys."""
        signer = self._signer.client
        names = [f"slot-{slot}/{file}" for slot in range(_SLOTS) for file in (*_FILES, "COMPLETE")]
        calls = [*(("GET", name) for name in (*names, "stall", "finish")), *(("PUT", name) for name in names)]
        seconds = min(int(self._cluster.lifetime), _LONGEST_SIGNATURE)
        urls = {}
        for method, name in calls:
            content = {"ContentType": "application/octet-stream"} if method == "PUT" else {}
            url = signer.generate_presigned_url(
                f"{method.lower()}_object", self._where(name) | content, seconds
            )
            urls[f"{method} {name}"] = url
            protect(url.partition("Signature=")[2].partition("&")[0])
        return Program("train_s3", [str(self.save_every)], env={"URLS": json.dumps(urls)})

    def tell(self, name: str) -> None:
        """Tell the training to `stall` in the middle of its next upload, or to `finish`."""
        with self._bucket.explained(f"write {name}"):
            self._bucket.client.put_object(**self._where(name), Body=b"")

    def wait_filled(self, pod: Pod) -> None:
        """Wait until every slot has had a checkpoint, so that a cut upload leaves one that is half old and
        half new.
        """
        wanted, describe = _SLOTS * self.save_every, "the newest is of step {}".format
        what = f"a complete checkpoint of step {wanted} in the bucket"
        pod.poll(what, self.newest_complete, lambda step: step >= wanted, describe)

    @observation
    def newest_complete(self) -> int:
        """The step of the newest complete checkpoint, or 0."""
        slots = map(self._slot, range(_SLOTS))
        return max((steps["weights"] or 0 for steps, whole in slots if whole), default=0)

    @observation
    def require_torn(self, step: int) -> None:
        """Fail unless the first file of that step's checkpoint arrived, and nothing of the upload that was cut."""
        steps, whole = self._slot(step // self.save_every % _SLOTS)
        expected = {"weights": step, "optimizer": step - _SLOTS * self.save_every}
        if whole or steps != expected:
            states = {
                file: "cut short or gone" if at is None else f"of step {at}" for file, at in steps.items()
            }
            found = ", ".join(f"{file} {state}" for file, state in states.items())
            raise Failure(
                f"After an upload was cut, the bucket holds {found}", expected=expected, observed=steps
            )

    def uninterrupted_digest(self, steps: int) -> str:
        """The digest that the weights of `program` have after so many steps with no stop."""
        return uninterrupted_digest(steps)

    def _slot(self, slot: int) -> tuple[dict[str, int | None], bool]:
        bodies = {file: self._read(f"slot-{slot}/{file}") for file in _FILES}
        digests = {file: hashlib.sha256(body).hexdigest() for file, body in bodies.items()}
        steps = {file: _parsed(body).get("step") for file, body in bodies.items()}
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
