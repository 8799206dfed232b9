"""Removes the folder in a bucket that one of a run's ConfigMaps stands for."""

from harness.core.clients.storage import Bucket
from harness.core.errors import Inconclusive
from harness.core.target import Target


def clear_bucket_folder(target: Target, name: str, folder: str) -> None:
    """The folder has the ConfigMap's name. Only the bucket that the target names is ever touched."""
    storage = target.cluster and target.cluster.resume.storage
    bucket = Bucket(target, storage) if storage else None
    if not bucket or folder != f"{bucket.scope}/{bucket.key(name)}":
        raise Inconclusive(f"it stands for {folder}, which the target's cluster.resume.storage does not name")
    with bucket.explained(f"remove {name}"):
        bucket.remove_folder(name)
