"""The folders that cases make in the bucket of `cluster.resume.storage`. No other bucket is ever touched."""

import re
from collections.abc import Iterator

from harness.core.clients.storage import Bucket
from harness.core.driver import Found
from harness.core.errors import Inconclusive
from harness.core.ownership.ledger import LedgerEntry
from harness.core.ownership.names import Owner, is_run_id
from harness.core.target import Target
from harness.kube.training.keys import ResumeKeys

BUCKET_FOLDER = "bucket folder"
_NAME = re.compile(r"mlc-([a-z0-9]{9})-[a-z0-9]{4}-checkpoints[0-9]*")


def _bucket(target: Target) -> Bucket | None:
    storage = target.cluster and target.cluster.of(ResumeKeys).resume.storage
    return Bucket(target, storage) if storage else None


def bucket_scopes(target: Target) -> set[str]:
    return {bucket.scope} if (bucket := _bucket(target)) else set()


def folder_entry(bucket: Bucket, name: str, holder: str = "") -> LedgerEntry:
    ref = {"folder": place_of(bucket, name)}
    return LedgerEntry("cluster", bucket.scope, BUCKET_FOLDER, name, ref, holder)


def place_of(bucket: Bucket, name: str) -> str:
    return f"{bucket.scope}/{bucket.key(name)}"


def clear_bucket_folder(target: Target, name: str, folder: str) -> None:
    bucket = _bucket(target)
    if not bucket or folder != place_of(bucket, name):
        raise Inconclusive(f"it stands for {folder}, which the target's cluster.resume.storage does not name")
    with bucket.explained(f"remove {name}"):
        bucket.remove_folder(name)


def find_bucket_folders(target: Target) -> Iterator[Found]:
    """By name alone, which holds no expiry. So a folder expires as if it had been made at its last write."""
    if bucket := _bucket(target):
        with bucket.explained("list folders"):
            for name in sorted(bucket.folders()):
                if (match := _NAME.fullmatch(name)) and is_run_id(match[1]):
                    expires = bucket.last_written(name) + target.deadline("expiry").seconds
                    yield Found(folder_entry(bucket, name), Owner(match[1], expires))
