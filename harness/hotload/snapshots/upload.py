"""Files into a bucket: in parallel, a part at a time, and with no upload left open."""

import json
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError

from harness.core.clients.storage import Bucket
from harness.core.errors import Inconclusive
from harness.core.timeline import current
from harness.hotload.snapshots.checkpoint import INDEX, Checkpoint
from harness.hotload.snapshots.tensors import read_span

PART = 16 * 2**20
_MOST_PARTS = 10_000
_THREADS = 8
_MEMORY = 192 * 2**20


def publish(bucket: Bucket, identity: str, checkpoint: Checkpoint, *, finish: bool = True) -> None:
    """The index goes last, since it marks a snapshot as complete. Without `finish` it is left out."""
    with bucket.explained(f"publish {identity}"):
        if bucket.keys(bucket.key(identity) + "/"):
            raise Inconclusive(
                f"s3://{bucket.name}/{bucket.key(identity)}/ exists, and is never overwritten."
            )
        upload_files(bucket, identity, checkpoint.files)
        if finish:
            index = json.dumps(checkpoint.index, indent=2).encode()
            bucket.client.put_object(Bucket=bucket.name, Key=bucket.key(identity, INDEX), Body=index)


def upload_files(bucket: Bucket, folder: str, files: Sequence[Path], part: int = PART) -> None:
    sizes = {file: file.stat().st_size for file in files}
    part = max(part, -(-max(sizes.values()) // _MOST_PARTS))
    client = bucket.client
    opened: list[_Multipart] = []
    jobs: list[Callable[[], None]] = []
    try:
        for file, size in sizes.items():
            where = {"Bucket": bucket.name, "Key": bucket.key(folder, file.name)}
            if size <= part:
                jobs.append(partial(_put, client, where, file))
            else:
                opened.append(_Multipart(client, where, file))
                spans = [(start, min(part, size - start)) for start in range(0, size, part)]
                jobs += [partial(opened[-1].send, number, *span) for number, span in enumerate(spans, 1)]
        _run_all(jobs, threads=max(1, min(_THREADS, _MEMORY // part)))
        while opened:
            opened[-1].complete()
            opened.pop()
    finally:
        for upload in opened:
            upload.abort()


def _put(client: Any, where: dict[str, str], file: Path) -> None:
    client.put_object(**where, Body=file.read_bytes())


def _run_all(jobs: Sequence[Callable[[], None]], threads: int) -> None:
    pool = ThreadPoolExecutor(threads)
    try:
        pending = {pool.submit(job) for job in jobs}
        while pending:
            done, pending = wait(pending, timeout=1, return_when=FIRST_EXCEPTION)
            for future in done:
                future.result()
            current().guard()
    finally:
        pool.shutdown(cancel_futures=True)


class _Multipart:
    def __init__(self, client: Any, where: dict[str, str], file: Path) -> None:
        self._client = client
        self._file = file
        self._upload = {**where, "UploadId": client.create_multipart_upload(**where)["UploadId"]}
        self._tags: dict[int, str] = {}

    def send(self, number: int, start: int, size: int) -> None:
        (body,) = read_span(self._file, start, size, chunk=size)
        self._tags[number] = self._client.upload_part(**self._upload, PartNumber=number, Body=body)["ETag"]

    def complete(self) -> None:
        parts = [{"PartNumber": number, "ETag": tag} for number, tag in sorted(self._tags.items())]
        self._client.complete_multipart_upload(**self._upload, MultipartUpload={"Parts": parts})

    def abort(self) -> None:
        # The first error is the one to report. Teardown aborts this upload again, and confirms it.
        with suppress(BotoCoreError, ClientError):
            self._client.abort_multipart_upload(**self._upload)
