"""What the storage credentials can do, tried in one folder of the snapshot prefix."""

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache
from pathlib import Path

from harness.core.clients.storage import Bucket, StillStored, StorageError
from harness.core.errors import Failure
from harness.hotload.snapshots.upload import upload_files

_SMALLEST_PART = 5 * 2**20
_NEVER_WRITTEN = "absent"
NEEDS_CLEANUP_KEYS = "Set hotload.storage.cleanup to keys that may delete objects and list open uploads."


def abort_upload(bucket: Bucket, folder: str, id: str) -> None:
    with suppress(bucket.client.exceptions.NoSuchUpload):
        bucket.client.abort_multipart_upload(
            Bucket=bucket.name, Key=bucket.key(folder, _NEVER_WRITTEN), UploadId=id
        )


class StorageTrial:
    """A refusal is a failure. Keys that the store does not know, a wrong clock and no reply are errors.

    `own` puts the folder in the ledger, and is called before the first write. `own_upload` does so for
    an upload, and gives the function to tell its id. `disown` is called once the folder is seen to be gone.
    """

    def __init__(
        self,
        bucket: Bucket,
        folder: str,
        scratch: Path,
        own: Callable[[], None],
        own_upload: Callable[[], AbstractContextManager[Callable[[str], None]]],
        disown: Callable[[], None],
    ) -> None:
        self._disown = disown
        self._own_upload = own_upload
        self._own = cache(own)
        self._bucket = bucket
        self._folder = folder
        self._scratch = scratch
        self._prefix = bucket.key(folder) + "/"

    def names(self) -> list[str]:
        with self._judged("list objects"):
            return [key.removeprefix(self._prefix) for key in self._bucket.keys(self._prefix)]

    def open_uploads(self) -> list[str]:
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
        with self._own_upload() as keep, self._judged("begin an upload"):
            keep(id := self._bucket.client.create_multipart_upload(**where)["UploadId"])
        with self._judged("abort an upload"):
            abort_upload(self._bucket, self._folder, id)

    def write(self, name: str, *, multipart: bool = False) -> str:
        """Upload random bytes the way that snapshots go, and return their digest."""
        data = os.urandom(_SMALLEST_PART * multipart + 1024)
        (self._scratch / name).write_bytes(data)
        with self._judged("write an object"):
            self._own()
            upload_files(self._bucket, self._folder, [self._scratch / name], _SMALLEST_PART)
        return hashlib.sha256(data).hexdigest()

    def read(self, name: str) -> str:
        with self._judged("read an object"):
            reply = self._bucket.client.get_object(Bucket=self._bucket.name, Key=self._prefix + name)
            return hashlib.sha256(reply["Body"].read()).hexdigest()

    def clear(self) -> None:
        with self._judged("delete objects"):
            self._bucket.remove_folder(self._folder)
        self._disown()
        self._own.cache_clear()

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
