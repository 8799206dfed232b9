"""The provider section's bucket: presigned URLs, the job's program, and errors in the server's words."""

import io
import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from harness.core.clients.storage import Bucket, StorageError
from harness.core.errors import Inconclusive
from harness.core.paths import FIXTURES

_LONGEST_SIGNATURE = 7 * 86400


@cache
def program() -> bytes:
    """The job as a zip that Python can run."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("__main__.py", "from fixtures.provider.job.main import main\nmain()\n")
        for package in ("fixtures", "fixtures/provider"):
            archive.writestr(f"{package}/__init__.py", "")
        shared = [FIXTURES / "payloads" / f"{name}.py" for name in ("__init__", "cuda", "driver", "events")]
        for file in (*sorted((FIXTURES / "provider" / "job").glob("*.py")), *shared):
            archive.writestr(f"fixtures/{file.relative_to(FIXTURES).as_posix()}", file.read_bytes())
    return packed.getvalue()


class JobBucket(Bucket):
    @contextmanager
    def explained(self, doing: str) -> Iterator[None]:
        """No case here judges the bucket, so any refusal is about the keys."""
        try:
            with super().explained(doing):
                yield
        except StorageError as error:
            if not (error.code == "credentials" or (error.judged and error.status == 403)):
                raise
            keys = f"{self.settings.access_key_env} and {self.settings.secret_key_env}"
            raise Inconclusive(
                f"The bucket refused the keys in {keys}. {error}", code="credentials"
            ) from None

    def url(self, verb: str, folder: str, name: str) -> str:
        """A URL with which to `get` or `put` this one object."""
        where = {"Bucket": self.name, "Key": self.key(folder, name)}
        seconds = min(round(self._target.deadline("expiry").seconds) + 1, _LONGEST_SIGNATURE)
        return str(self.client.generate_presigned_url(f"{verb}_object", Params=where, ExpiresIn=seconds))

    def put(self, folder: str, name: str, value: Any) -> None:
        body = value if isinstance(value, bytes) else json.dumps(value).encode()
        with self.explained(f"write {name}"):
            self.client.put_object(Bucket=self.name, Key=self.key(folder, name), Body=body)
