"""An S3 client for the bucket that a hosted section names, and removal of a run's prefix from it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

from harness.core.errors import Inconclusive, Missing, Skip
from harness.core.http import is_loopback
from harness.core.nested import dig
from harness.core.secrets import redact
from harness.core.target import Target
from harness.core.target.storage import Storage


class StorageError(Inconclusive):
    """`status` is None when the store gave no reply. `judged` means that it knew who asked, and refused."""

    def __init__(self, message: str, status: int | None, s3_code: str = "") -> None:
        bad_keys = s3_code in ("InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken", "InvalidToken")
        if wrong_clock := s3_code == "RequestTimeTooSkewed":
            message += " Set this machine's clock."
        super().__init__(redact(message), code="credentials" if bad_keys or status == 401 else "storage")
        self.judged = status in (403, 404, 405, 501) and not (bad_keys or wrong_clock)
        self.status = status
        self.s3_code = s3_code


class Bucket:
    def __init__(self, target: Target, settings: Storage) -> None:
        self.settings = settings
        self.name = settings.bucket
        self.scope = f"{settings.endpoint or 's3:/'}/{settings.bucket}"
        self._target = target
        self._client: Any = None

    def key(self, *parts: str) -> str:
        """A key under the target's prefix."""
        return "/".join(filter(None, (self.settings.prefix.strip("/"), *parts)))

    def missing_variables(self) -> list[str]:
        variables = (self.settings.access_key_env, self.settings.secret_key_env)
        return [variable for variable in variables if not self._target.secret(variable)]

    @property
    def client(self) -> Any:
        if self._client is None:
            self._client = self._connect()
        return self._client

    def _connect(self) -> Any:
        import boto3
        from botocore.config import Config

        # Credentials are always explicit, or boto3 would go looking for an instance metadata service.
        if missing := self.missing_variables():
            raise Skip(
                Missing.NO_CREDENTIALS, f"{' and '.join(missing)} not set", "Export the bucket's keys."
            )
        settings = self.settings
        config = Config(
            defaults_mode="legacy",  # "auto" in the user's AWS settings asks the metadata service too
            s3={"addressing_style": settings.addressing},
            retries={"mode": "standard", "max_attempts": 5},
            read_timeout=self._target.deadline("request").seconds,
            max_pool_connections=32,
            proxies={} if is_loopback(urlsplit(settings.endpoint or "").hostname or "") else None,
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
        )
        return boto3.session.Session().client(
            "s3",
            endpoint_url=settings.endpoint,
            region_name=settings.region,
            aws_access_key_id=self._target.secret(settings.access_key_env),
            aws_secret_access_key=self._target.secret(settings.secret_key_env),
            aws_session_token=self._target.secret(*filter(None, [settings.session_token_env])),
            config=config,
        )

    @contextmanager
    def explained(self, doing: str) -> Iterator[None]:
        """Turns boto's errors into a StorageError. `doing` completes "could not ..."."""
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            yield
        except (BotoCoreError, ClientError) as error:
            reply = getattr(error, "response", None)
            raise StorageError(
                f"Could not {doing} in s3://{self.name}/{self.key()}: {error}",
                dig(reply, "ResponseMetadata", "HTTPStatusCode"),
                dig(reply, "Error", "Code", default=""),
            ) from None

    def check_access(self) -> None:
        """Call it before a folder goes into the ledger: what cannot be listed cannot be confirmed gone."""
        with self.explained("list objects"):
            self.client.list_objects_v2(Bucket=self.name, Prefix=self.key("mlc-"), MaxKeys=1)

    def _list(self, call: str, field: str, **arguments: str) -> list[dict[str, Any]]:
        pages = self.client.get_paginator(call).paginate(Bucket=self.name, **arguments)
        return [item for page in pages for item in page.get(field, [])]

    def keys(self, prefix: str) -> list[str]:
        return [item["Key"] for item in self._list("list_objects_v2", "Contents", Prefix=prefix)]

    def open_uploads(self, prefix: str) -> list[tuple[str, str]]:
        """The key and id of each multipart upload that was begun and not ended."""
        uploads = self._list("list_multipart_uploads", "Uploads", Prefix=prefix)
        return [(item["Key"], item["UploadId"]) for item in uploads if item["Key"].startswith(prefix)]

    def folders(self) -> set[str]:
        """The names directly under the target's prefix that hold an object or an open upload."""
        root = self.key("mlc-")
        keys = self.keys(root) + [key for key, _ in self.open_uploads(root)]
        paths = [key[len(root) - len("mlc-") :].partition("/") for key in keys]
        return {name for name, slash, _ in paths if slash}

    def remove_folder(self, name: str) -> None:
        """Delete every object and open upload in one folder under the prefix, and confirm it."""
        prefix = self.key(name) + "/"
        for key, upload in self.open_uploads(prefix):
            self.client.abort_multipart_upload(Bucket=self.name, Key=key, UploadId=upload)
        for key in self.keys(prefix):
            self.client.delete_object(Bucket=self.name, Key=key)
        if left := self.keys(prefix) + [key for key, _ in self.open_uploads(prefix)]:
            raise Inconclusive(f"s3://{self.name} still holds {left[0]} and {len(left) - 1} more")
