"""SeaweedFS on loopback, with one bucket and four identities."""

import json
import os
import secrets
from contextlib import suppress
from pathlib import Path
from typing import Any

from harness.lab.install.programs import conda_env
from harness.lab.supervisor.components import Part
from harness.lab.supervisor.part import PartContext, Say, Started

_BUCKET = "mlconform-lab"
_REGION = "us-east-1"
_GRPC_PORTS = "grpc-ports.json"
# Each one's stem in `info` and in its variables, and what it may do.
_IDENTITIES = {
    "owner": ("", ["Admin", "Read", "List", "Tagging", "Write"]),
    "reader": ("read_only_", ["Read", "List"]),
    "writer": ("write_only_", ["Write"]),
    "trainer": ("trainer_", ["Read", "List", "Write"]),
}
# CoreWeave's documented bucket policy keeps these two rights for an administrator.
# SeaweedFS enforces only the first: it counts the second as a read.
_TRAINER_POLICY = {
    "Version": "2012-10-17",
    "Statement": [
        {
            "Effect": "Deny",
            "Principal": ["arn:aws:iam::*:user/trainer"],
            "Action": ["s3:DeleteObject", "s3:ListBucketMultipartUploads"],
            "Resource": [f"arn:aws:s3:::{_BUCKET}", f"arn:aws:s3:::{_BUCKET}/*"],
        }
    ],
}


def install(say: Say) -> Path:
    # 4.18 holds every write to a new volume until 15 s after its start.
    return conda_env("seaweedfs", ["seaweedfs==4.09"], say) / "bin" / "weed"


def start(ctx: PartContext) -> Started:
    ctx.say("Starting the S3 server")
    port = ctx.free_port()
    info = {"endpoint": f"http://127.0.0.1:{port}", "region": _REGION, "bucket": _BUCKET}
    identities = []
    env: dict[str, str] = {}
    for name, (stem, actions) in _IDENTITIES.items():
        key, secret = secrets.token_hex(10).upper(), secrets.token_hex(20)
        identities.append(_identity(name, key, secret, actions))
        info |= {f"{stem}access_key": key, f"{stem}secret_key": secret}
        env |= dict(zip(keys_of(name).values(), (key, secret), strict=True))
    (ctx.folder / "identities.json").write_text(json.dumps({"identities": identities}))
    (ctx.folder / "data").mkdir()
    ctx.spawn("seaweedfs", [install(ctx.say), *_arguments(ctx, port)], _environment(ctx))
    client = connect(info)
    ctx.wait_until("the S3 server to make its bucket", lambda: _has_bucket(client), 120)
    ctx.wait_until("the S3 server to store a multipart upload", lambda: _stores(client), 120)
    client.put_bucket_policy(Bucket=_BUCKET, Policy=json.dumps(_TRAINER_POLICY))
    return Started(env=env, info=info)


def keys_of(identity: str) -> dict[str, str]:
    """The variables with its keys, as a target names them."""
    stem = f"MLCONFORM_LAB_S3_{_IDENTITIES[identity][0].upper()}"
    return {"access_key_env": f"{stem}KEY", "secret_key_env": f"{stem}SECRET"}


def storage_section(info: dict[str, str], prefix: str) -> dict[str, str]:
    """The bucket as a hosted section of the target names it."""
    return {
        **{key: info[key] for key in ("bucket", "endpoint", "region")},
        "prefix": prefix,
        "addressing": "path",
        **keys_of("owner"),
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
    # Every run imports this module, and botocore would delay its start.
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


COMPONENT = Part(install=install, start=start, clean=clean)
