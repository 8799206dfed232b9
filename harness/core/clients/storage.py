"""An S3 client for the bucket that a hosted section names, and removal of a run's prefix from it.

botocore is imported where it is used: few runs on a cluster have a bucket, and all would start 0.1 s later.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from typing import Any
from urllib.parse import urlsplit

from harness.core.clients.hosts import is_loopback
from harness.core.errors import Inconclusive, Missing, Skip
from harness.core.secrets import protect, redact
from harness.core.support.nested import dig
from harness.core.target import Target
from harness.core.target.storage import Storage, StorageKeys

# Either one asks for the AWS libraries' own search: a profile, or a workload's identity.
_AWS_SIGNS = ("AWS_PROFILE", "AWS_CONTAINER_CREDENTIALS_FULL_URI")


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


class StillStored(Inconclusive):
    """The store accepted a delete, and goes on listing the object."""


@cache  # each session would parse megabytes of them for itself
def _service_models(path: str | None) -> Any:
    from botocore.loaders import create_loader

    return create_loader(path)


class Bucket:
    def __init__(self, target: Target, settings: Storage) -> None:
        self.settings = settings
        self.name = settings.bucket
        self.scope = f"{settings.endpoint or 's3:/'}/{settings.bucket}"
        self._target = target

    def key(self, *parts: str) -> str:
        """A key under the target's prefix."""
        return "/".join(filter(None, (self.settings.prefix.strip("/"), *parts)))

    def missing_variables(self) -> list[str]:
        keys = (self.settings.access_key_env, self.settings.secret_key_env)
        own = [] if self.uses_aws_settings else [name for name in keys if not self._target.secret(name)]
        return own + (self._cleaner.missing_variables() if self.settings.cleanup else [])

    @property
    def uses_aws_settings(self) -> bool:
        """Never unasked: the user's default profile is likely to be for another store."""
        asked = self._has_default_names and any(map(os.environ.get, _AWS_SIGNS))
        return bool(self.settings.profile) or (
            asked and not self._target.secret(self.settings.access_key_env)
        )

    def configured_endpoint(self) -> str | None:
        """The endpoint in the AWS settings that the keys come from."""
        from botocore.configprovider import ConfiguredEndpointProvider
        from botocore.session import Session

        if not self.uses_aws_settings:
            return None
        with self.explained("read the AWS settings"):
            session = Session(profile=self.settings.profile)
            provider = ConfiguredEndpointProvider(session.full_config, session.get_scoped_config(), "s3")
            found = provider.provide()
        return str(found).rstrip("/") if found else None

    @property
    def _has_default_names(self) -> bool:
        return self.settings.access_key_env == StorageKeys().access_key_env

    @cached_property
    def _cleaner(self) -> "Bucket":
        if self.settings.cleanup is None:
            return self
        keys = dict(self.settings.cleanup) | {"cleanup": None}
        return type(self)(self._target, self.settings.model_copy(update=keys))

    @cached_property
    def client(self) -> Any:
        return self._connect()

    def _connect(self) -> Any:
        from botocore.config import Config

        if missing := self.missing_variables():
            raise Skip(
                Missing.NO_CREDENTIALS, f"{' and '.join(missing)} not set", "Export the bucket's keys."
            )
        settings = self.settings
        config = Config(
            defaults_mode="legacy",  # "auto" in the user's AWS settings asks the metadata service too
            signature_version="s3v4",  # signed URLs would otherwise take the version that new buckets refuse
            s3={"addressing_style": settings.addressing},
            retries={"mode": "standard", "max_attempts": 5},
            read_timeout=self._target.deadline("request").seconds,
            max_pool_connections=32,
            proxies={} if is_loopback(urlsplit(settings.endpoint or "").hostname or "") else None,
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
        )
        return self._session().create_client(
            "s3", endpoint_url=settings.endpoint, region_name=settings.region, config=config
        )

    def _session(self) -> Any:
        from botocore.session import Session

        settings, secret = self.settings, self._target.secret
        session = Session(profile=settings.profile)
        session.register_component("data_loader", _service_models(session.get_config_variable("data_path")))
        if not self.uses_aws_settings:
            token = settings.session_token_env or ("AWS_SESSION_TOKEN" if self._has_default_names else None)
            keys = (secret(settings.access_key_env), secret(settings.secret_key_env))
            session.set_credentials(*keys, secret(token) if token else None)
            return session
        secret("AWS_CONTAINER_AUTHORIZATION_TOKEN")  # keeps it out of every output
        session.get_component("credential_provider").remove("iam-role")  # the instance metadata service

        def protect_keys(**_: Any) -> None:
            """Before each call, since temporary keys are renewed."""
            if credentials := session.get_credentials():
                frozen = credentials.get_frozen_credentials()
                for part in filter(None, (frozen.access_key, frozen.secret_key, frozen.token)):
                    protect(part)

        session.register("before-sign.s3", protect_keys)
        return session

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

    def why_no_cleanup(self, folder: str) -> str | None:
        """The store's refusal of a right that `remove_folder` needs. The folder must hold nothing."""
        try:
            with self.explained("delete objects"):
                self._cleaner.client.delete_object(Bucket=self.name, Key=self.key(folder, "absent"))
            with self.explained("list open uploads"):
                self.open_uploads(self.key(folder) + "/")
        except StorageError as error:
            if not (error.judged and error.status == 403):
                raise
            return str(error)
        return None

    def _list(self, call: str, field: str, **arguments: str) -> list[dict[str, Any]]:
        pages = self.client.get_paginator(call).paginate(Bucket=self.name, **arguments)
        return [item for page in pages for item in page.get(field, [])]

    def keys(self, prefix: str) -> list[str]:
        return [item["Key"] for item in self._list("list_objects_v2", "Contents", Prefix=prefix)]

    def open_uploads(self, prefix: str) -> list[tuple[str, str]]:
        """The key and id of each multipart upload that was begun and not ended."""
        uploads = self._cleaner._list("list_multipart_uploads", "Uploads", Prefix=prefix)
        return [(item["Key"], item["UploadId"]) for item in uploads if item["Key"].startswith(prefix)]

    def folders(self) -> set[str]:
        """The names directly under the target's prefix that hold an object or an open upload."""
        root = self.key("mlc-")
        keys = self.keys(root) + [key for key, _ in self.open_uploads(root)]
        paths = [key[len(root) - len("mlc-") :].partition("/") for key in keys]
        return {name for name, slash, _ in paths if slash}

    def last_written(self, name: str) -> float:
        """When a folder last took an object, by the store's clock. 0 if it holds none."""
        objects = self._list("list_objects_v2", "Contents", Prefix=self.key(name) + "/")
        return max((float(item["LastModified"].timestamp()) for item in objects), default=0)

    def remove_folder(self, name: str) -> None:
        """Delete every object and open upload in one folder under the prefix, and confirm it."""
        prefix, client = self.key(name) + "/", self._cleaner.client
        for key, upload in self.open_uploads(prefix):
            client.abort_multipart_upload(Bucket=self.name, Key=key, UploadId=upload)
        for key in self.keys(prefix):
            client.delete_object(Bucket=self.name, Key=key)
        if left := self.keys(prefix) + [key for key, _ in self.open_uploads(prefix)]:
            raise StillStored(f"s3://{self.name} still holds {left[0]} and {len(left) - 1} more")
