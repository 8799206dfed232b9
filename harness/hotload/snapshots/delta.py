"""Deltas: one zstd frame of old XOR new for each changed tensor. Memory use is a few chunks."""

import json
import shutil
import tempfile
import zlib
from collections.abc import Iterable
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import IO, Any

import numpy as np
import zstandard

from harness.core.errors import Inconclusive
from harness.core.timeline import current
from harness.hotload.snapshots.checkpoint import INDEX, Checkpoint, inspect, require_same_layout
from harness.hotload.snapshots.tensors import CHUNK, Tensor, encode_header

_FORMATS = {"delta_encoding": "xor", "compression_format": "zstd", "checksum_format": "adler32"}


def build_delta(old: Checkpoint, new: Checkpoint, folder: Path) -> Checkpoint:
    """Write the delta into a new folder, with one shard for each of `new`'s that changed."""
    require_same_layout(old, new)
    folder.mkdir(parents=True)
    before, written = old.tensors, []
    for file, tensors in groupby(new.tensors.values(), lambda tensor: tensor.file):
        draft = folder / f"{file.name}.draft"
        if changed := _write_shard(((before[tensor.name], tensor) for tensor in tensors), draft):
            written.append((draft, changed))
    if not written:
        raise Inconclusive(f"{old.folder} and {new.folder} hold the same weights, so there is no delta.")
    places: dict[str, str] = {}
    for number, (draft, changed) in enumerate(written):
        shard = draft.rename(folder / f"model-{number:05d}-of-{len(written):05d}.safetensors")
        places |= dict.fromkeys(changed, shard.name)
    (folder / INDEX).write_text(json.dumps({"metadata": _FORMATS, "weight_map": places}))
    return inspect(folder)


def between(delta: Checkpoint, base_identity: str, identity: str) -> Checkpoint:
    """The same delta with the two identities in its index."""
    metadata = {**delta.index["metadata"], "version": identity, "base_version": base_identity}
    return replace(delta, index={**delta.index, "metadata": metadata})


def with_wrong_checksum(delta: Checkpoint, folder: Path) -> Checkpoint:
    """A copy that is well formed, and whose last tensor no replica can verify."""
    shutil.copytree(delta.folder, folder)
    name, frame = list(delta.tensors.items())[-1]
    right = delta.shards[frame.file.name].metadata[name]
    entry, wrong = (f'{json.dumps(name)}:"{text}"'.encode() for text in (right, f"{int(right, 16) ^ 1:08x}"))
    with (folder / frame.file.name).open("r+b") as file:
        header = file.read(int.from_bytes(file.read(8), "little"))
        file.seek(8 + header.index(entry))
        file.write(wrong)
    return inspect(folder)


def _write_shard(pairs: Iterable[tuple[Tensor, Tensor]], path: Path) -> list[str]:
    """The names of the changed tensors. Frames are spooled, since their lengths come before them."""
    checksums: dict[str, str] = {}
    entries: dict[str, Any] = {}
    with tempfile.TemporaryFile(dir=path.parent) as frames:
        for old, new in pairs:
            current().guard()
            if all(one == other for one, other in zip(old.chunks(), new.chunks(), strict=True)):
                continue
            start = frames.tell()
            checksums[new.name] = _write_frame(old, new, frames)
            end = frames.tell()
            entries[new.name] = {"dtype": "U8", "shape": [end - start], "data_offsets": [start, end]}
        if entries:
            frames.seek(0)
            with path.open("wb") as shard:
                shard.write(encode_header({"__metadata__": checksums, **entries}))
                shutil.copyfileobj(frames, shard, CHUNK)
    return list(entries)


def _write_frame(old: Tensor, new: Tensor, frames: IO[bytes]) -> str:
    # With the size pledged, the frame states it, which one-call decompressors need.
    compressor = zstandard.ZstdCompressor(level=1).compressobj(size=new.size)
    checksum = zlib.adler32(b"")
    for before, after in zip(old.chunks(), new.chunks(), strict=True):
        checksum = zlib.adler32(after, checksum)
        mask: Any = np.frombuffer(before, np.uint8) ^ np.frombuffer(after, np.uint8)
        frames.write(compressor.compress(mask))
    frames.write(compressor.flush())
    return f"{checksum:08x}"
