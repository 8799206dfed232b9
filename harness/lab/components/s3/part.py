"""SeaweedFS on loopback, with one bucket and two identities."""

import json
import os
import secrets
from contextlib import suppress
from pathlib import Path
from typing import Any

from harness.lab.install.programs import conda_env
from harness.lab.supervisor.part import PartContext, Say, Started

NEEDS: tuple[str, ...] = ()

_BUCKET = "mlconform-lab"
_REGION = "us-east-1"
_GRPC_PORTS = "grpc-ports.json"


def install(say: Say) -> Path:
    # 4.18 holds every write to a new volume until 15 s after its start.
    return conda_env("seaweedfs", ["seaweedfs==4.09"], say) / "bin" / "weed"


def start(ctx: PartContext) -> Started:
    ctx.say("Starting the S3 server")
    port = ctx.free_port()
    info = {
        "endpoint": f"http://127.0.0.1:{port}",
        "region": _REGION,
        "bucket": _BUCKET,
        "access_key": secrets.token_hex(10).upper(),
        "secret_key": secrets.token_hex(20),
        "read_only_access_key": secrets.token_hex(10).upper(),
        "read_only_secret_key": secrets.token_hex(20),
    }
    identities = [
        _identity(
            "owner", info["access_key"], info["secret_key"], ["Admin", "Read", "List", "Tagging", "Write"]
        ),
        _identity("reader", info["read_only_access_key"], info["read_only_secret_key"], ["Read", "List"]),
    ]
    (ctx.folder / "identities.json").write_text(json.dumps({"identities": identities}))
    (ctx.folder / "data").mkdir()
    ctx.spawn("seaweedfs", [install(ctx.say), *_arguments(ctx, port)], _environment(ctx))
    client = connect(info)
    ctx.wait_until("the S3 server to make its bucket", lambda: _has_bucket(client), 120)
    ctx.wait_until("the S3 server to store a multipart upload", lambda: _stores(client), 120)
    return Started(
        env={
            "MLCONFORM_LAB_S3_KEY": info["access_key"],
            "MLCONFORM_LAB_S3_SECRET": info["secret_key"],
            "MLCONFORM_LAB_S3_READ_ONLY_KEY": info["read_only_access_key"],
            "MLCONFORM_LAB_S3_READ_ONLY_SECRET": info["read_only_secret_key"],
        },
        info=info,
    )


def storage_section(info: dict[str, str], prefix: str) -> dict[str, str]:
    """The bucket as a hosted section of the target names it."""
    return {
        **{key: info[key] for key in ("bucket", "endpoint", "region")},
        "prefix": prefix,
        "addressing": "path",
        "access_key_env": "MLCONFORM_LAB_S3_KEY",
        "secret_key_env": "MLCONFORM_LAB_S3_SECRET",
    }


def clean(folder: Path) -> None:
    """SeaweedFS puts these sockets in /tmp, whatever it is told."""
    with suppress(OSError, ValueError):
        for name, port in json.loads((folder / _GRPC_PORTS).read_text()).items():
            Path(f"/tmp/seaweedfs-{name}-grpc-{port}.sock").unlink(missing_ok=True)


def _identity(name: str, key: str, secret: str, actions: list[str]) -> dict[str, Any]:
    return {"name": name, "credentials": [{"accessKey": key, "secretKey": secret}], "actions": actions}


def _arguments(ctx: PartContext, port: int) -> list[str]:
    grpc = {name: ctx.free_port() for name in ("master", "volume", "filer", "s3")}
    (ctx.folder / _GRPC_PORTS).write_text(json.dumps(grpc))
    return [
        "-logtostderr=true",
        "server",
        "-dir=data",
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
        *(f"-{name}.port={ctx.free_port()}" for name in ("master", "volume", "filer")),
        *(f"-{name}.port.grpc={number}" for name, number in grpc.items()),
        "-master.telemetry=false",
        "-master.peers=none",
        "-master.electionTimeout=100ms",
        "-master.heartbeatInterval=20ms",
        "-master.volumeSizeLimitMB=4096",
        "-volume.max=64",
        "-volume.minFreeSpace=256MiB",
        "-filer.localSocket=filer.sock",
        "-s3",
        f"-s3.port={port}",
        "-s3.port.iceberg=0",
        "-s3.iam=false",
        "-s3.localSocket=s3.sock",
        "-s3.config=identities.json",
    ]


def _environment(ctx: PartContext) -> dict[str, str]:
    return {
        "HOME": str(ctx.folder),
        "TMPDIR": str(ctx.folder),
        # SeaweedFS would make an administrator of the user's own AWS key.
        "AWS_ACCESS_KEY_ID": "",
        "AWS_SECRET_ACCESS_KEY": "",
        "WEED_MASTER_VOLUME_GROWTH_COPY_1": "1",
    }


def connect(info: dict[str, str]) -> Any:
    from botocore.config import Config
    from botocore.session import Session

    # The user's AWS profile has no say here.
    ignored = dict.fromkeys(("config_file", "credentials_file"), (None, None, os.devnull, None))
    return Session(session_vars={**ignored, "profile": (None, None, None, None)}).create_client(
        "s3",
        endpoint_url=info["endpoint"],
        region_name=_REGION,
        aws_access_key_id=info["access_key"],
        aws_secret_access_key=info["secret_key"],
        config=Config(retries={"total_max_attempts": 1}, read_timeout=30, proxies={}),
    )


def _has_bucket(client: Any) -> bool:
    if not client.list_buckets().get("Buckets"):
        client.create_bucket(Bucket=_BUCKET)
    return True


def _stores(client: Any) -> bool:
    """SeaweedFS answers before it can store, so ready means that an upload reads back."""
    where = {"Bucket": _BUCKET, "Key": "ready"}
    body = secrets.token_bytes(65536)
    upload = {**where, "UploadId": client.create_multipart_upload(**where)["UploadId"]}
    try:
        tag = client.upload_part(**upload, PartNumber=1, Body=body)["ETag"]
    except Exception:
        client.abort_multipart_upload(**upload)
        raise
    client.complete_multipart_upload(**upload, MultipartUpload={"Parts": [{"ETag": tag, "PartNumber": 1}]})
    stored: bytes = client.get_object(**where)["Body"].read()
    client.delete_object(**where)
    return stored == body
