"""A run's sign of life in the bucket, by which `sweep` tells a dead run from a live one with no ledger."""

import json
import threading
from contextlib import suppress
from email.utils import parsedate_to_datetime

from harness.core.errors import Inconclusive
from harness.provider.bucket.job_bucket import JobBucket

SUFFIX = "lease"
_OBJECT = "lease.json"


class BucketLease:
    def __init__(self, store: JobBucket, folder: str, seconds: float) -> None:
        self.folder = folder
        self._store, self._seconds = store, seconds
        self._over = threading.Event()
        self._renewer = threading.Thread(target=self._keep_renewing, daemon=True)
        self._renew()
        self._renewer.start()

    def _renew(self) -> None:
        self._store.put(self.folder, _OBJECT, {"seconds": self._seconds})

    def _keep_renewing(self) -> None:
        while not self._over.wait(self._seconds / 5):
            with suppress(Inconclusive):
                self._renew()

    def stop(self) -> None:
        """Returns once no renewal can follow."""
        self._over.set()
        self._renewer.join()


def is_held(store: JobBucket, folder: str) -> bool | None:
    """Judged by the server's clock alone. None if the lease has gone meanwhile."""
    try:
        reply = store.client.get_object(Bucket=store.name, Key=store.key(folder, _OBJECT))
    except store.client.exceptions.NoSuchKey:
        return None
    now = parsedate_to_datetime(reply["ResponseMetadata"]["HTTPHeaders"]["date"])
    return bool((now - reply["LastModified"]).total_seconds() <= json.load(reply["Body"])["seconds"])
