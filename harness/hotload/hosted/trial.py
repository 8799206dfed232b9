"""What the storage credentials can do, tried in one folder of the snapshot prefix."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from harness.core.clients.storage import Bucket, StillStored, StorageError
from harness.core.errors import Failure
from harness.core.ownership.ledger import LedgerEntry
from harness.core.run import CaseRun
from harness.hotload.publishing import SNAPSHOT
from harness.hotload.snapshots.upload import upload_files

UPLOAD = "upload"
_SMALLEST_PART = 5 * 2**20
_NEVER_WRITTEN = "absent"
NEEDS_CLEANUP_KEYS = "Set hotload.storage.cleanup to keys that may delete objects and list open uploads."


def abort_upload(bucket: Bucket, folder: str, id: str) -> None:
    with suppress(bucket.client.exceptions.NoSuchUpload):
        bucket.client.abort_multipart_upload(
            Bucket=bucket.name, Key=bucket.key(folder, _NEVER_WRITTEN), UploadId=id
        )


class StorageTrial:
    """A new folder of the snapshot prefix, in which to try the storage keys. It is removed after the case.

    A refusal is a failure. Keys that the store does not know, a wrong clock and no reply are errors.
    """

    def __init__(self, case_run: CaseRun, bucket: Bucket, folder: str, scratch: Path) -> None:
        self._case = case_run
        self._entry: LedgerEntry | None = None
        self._bucket = bucket
        self._folder = folder
        self._scratch = scratch
        self._prefix = bucket.key(folder) + "/"

    def names(self) -> list[str]:
        """Of the objects in the folder."""
        with self._judged("list objects"):
            return [key.removeprefix(self._prefix) for key in self._bucket.keys(self._prefix)]

    def open_uploads(self) -> list[str]:
        """The keys of the multipart uploads that are open in it."""
        with self._judged("list multipart uploads"):
            return [key for key, _ in self._bucket.open_uploads(self._prefix)]

    def why_no_cleanup(self) -> str | None:
        """Why an object written here could not be removed again."""
        refusal = self._bucket.why_no_cleanup(self._folder)
        return refusal and f"{refusal.rstrip('.')}. {NEEDS_CLEANUP_KEYS}"

    def try_without_a_trace(self) -> None:
        """Read an object that is not there, then begin an upload and abort it."""
        where = {"Bucket": self._bucket.name, "Key": self._prefix + _NEVER_WRITTEN}
        with self._judged("read an object"), suppress(self._bucket.client.exceptions.NoSuchKey):
            self._bucket.client.get_object(**where)
        ledger = self._case.run.ledger
        entry = self._case.own("hotload", self._bucket.scope, UPLOAD, self._folder)
        try:
            with self._judged("begin an upload"):
                id = self._bucket.client.create_multipart_upload(**where)["UploadId"]
        except Failure:  # it was refused, so there is none
            ledger.mark_gone(entry)
            raise
        # Keys that cannot list open uploads can abort one only by its id.
        ledger.add(replace(entry, ref={"id": id}))
        with self._judged("abort an upload"):
            abort_upload(self._bucket, self._folder, id)

    def write(self, name: str, *, multipart: bool = False) -> str:
        """Upload random bytes the way that snapshots go, and return their digest."""
        data = os.urandom(_SMALLEST_PART * multipart + 1024)
        (self._scratch / name).write_bytes(data)
        with self._judged("write an object"):
            if self._entry is None:
                self._bucket.check_access()
                self._entry = self._case.own("hotload", self._bucket.scope, SNAPSHOT, self._folder)
            upload_files(self._bucket, self._folder, [self._scratch / name], _SMALLEST_PART)
        return hashlib.sha256(data).hexdigest()

    def read(self, name: str) -> str:
        """The SHA-256 of an object."""
        with self._judged("read an object"):
            reply = self._bucket.client.get_object(Bucket=self._bucket.name, Key=self._prefix + name)
            return hashlib.sha256(reply["Body"].read()).hexdigest()

    def clear(self) -> None:
        """Delete all that is in the folder, and confirm it."""
        with self._judged("delete objects"):
            self._bucket.remove_folder(self._folder)
        if self._entry:
            self._case.run.ledger.mark_gone(self._entry)
            self._entry = None

    @contextmanager
    def _judged(self, doing: str) -> Iterator[None]:
        try:
            with self._bucket.explained(doing):
                yield
        except StillStored as error:
            raise Failure(str(error), expected=f"to {doing}", observed="still listed") from None
        except StorageError as error:
            if error.judged:
                raise Failure(str(error), expected=f"to {doing}", observed=f"HTTP {error.status}") from None
            raise
