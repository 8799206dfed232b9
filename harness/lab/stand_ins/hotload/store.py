"""How a replica gets weights: it downloads snapshots, applies deltas and verifies checksums."""

import json
import struct
import zlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import safetensors
import zstandard

_INDEX = "model.safetensors.index.json"


class BadSnapshot(Exception):
    pass


@dataclass(frozen=True)
class Parameters:
    config: dict[str, Any]
    vocabulary: dict[str, int]
    tensors: dict[str, dict[str, Any]]  # each with `dtype`, `shape` and raw `data`


class SnapshotStore:
    def __init__(self, s3: Any) -> None:
        self._s3 = s3

    def missing_file(self, bucket: str, folder: str, full: bool) -> str | None:
        listing = self._s3.list_objects_v2(Bucket=bucket, Prefix=f"{folder}/", Delimiter="/")
        names = {item["Key"].rpartition("/")[2] for item in listing.get("Contents", [])}
        if not any(name.endswith(".safetensors") for name in names):
            return "*.safetensors"
        return next((name for name in (_INDEX, *["config.json"] * full) if name not in names), None)

    def full(self, bucket: str, folder: str) -> Parameters:
        index = json.loads(self._read(bucket, folder, _INDEX))
        tensors, checksums = self._shards(bucket, folder, index)
        if (index.get("metadata") or {}).get("checksum_format"):
            for name, tensor in tensors.items():
                _verify(name, tensor["data"], checksums)
        config, vocabulary = (
            json.loads(self._read(bucket, folder, n)) for n in ("config.json", "vocab.json")
        )
        return Parameters(config, vocabulary, tensors)

    def apply(self, base: Parameters, previous: str, bucket: str, folder: str, *, verify: bool) -> Parameters:
        index = json.loads(self._read(bucket, folder, _INDEX))
        expected = {"delta_encoding": "xor", "compression_format": "zstd", "checksum_format": "adler32"}
        expected |= {"version": folder.rpartition("/")[2], "base_version": previous}
        for key, value in expected.items():
            if index["metadata"].get(key) != value:
                raise BadSnapshot(f"the delta's {key} is {index['metadata'].get(key)!r}, not {value!r}")
        frames, checksums = self._shards(bucket, folder, index)
        tensors = dict(base.tensors)
        for name, frame in frames.items():
            old = np.frombuffer(tensors[name]["data"], np.uint8)
            mask = zstandard.decompress(frame["data"], max_output_size=len(old))
            if len(mask) != len(old):
                raise BadSnapshot(f"{name} unpacks to {len(mask)} bytes, not {len(old)}")
            data = np.bitwise_xor(old, np.frombuffer(mask, np.uint8)).tobytes()
            if verify:
                _verify(name, data, checksums)
            tensors[name] = {**tensors[name], "data": data}
        return replace(base, tensors=tensors)

    def _shards(self, bucket: str, folder: str, index: Any) -> tuple[dict[str, Any], dict[str, str]]:
        held: dict[str, Any] = {}
        checksums: dict[str, str] = {}
        for shard in set(index["weight_map"].values()):
            content = self._read(bucket, folder, shard)
            held[shard] = dict(safetensors.deserialize(content))  # type: ignore[no-untyped-call]
            (length,) = struct.unpack_from("<Q", content)
            checksums |= json.loads(content[8 : 8 + length]).get("__metadata__", {})
        return {name: held[shard][name] for name, shard in index["weight_map"].items()}, checksums

    def _read(self, bucket: str, folder: str, name: str) -> bytes:
        try:
            return bytes(self._s3.get_object(Bucket=bucket, Key=f"{folder}/{name}")["Body"].read())
        except self._s3.exceptions.ClientError as error:
            raise BadSnapshot(f"s3://{bucket}/{folder}/{name}: {error}") from None


def _verify(name: str, data: bytes, checksums: dict[str, str]) -> None:
    if (found := format(zlib.adler32(data), "08x")) != checksums.get(name):
        raise BadSnapshot(f"checksum mismatch in {name}: expected {checksums.get(name)}, got {found}")
