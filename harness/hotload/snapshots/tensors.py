"""The safetensors container, read without loading any weights or any heavy library."""

import json
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.core.errors import UsageError

CHUNK = 2**20
_LONGEST_HEADER = 100_000_000  # the format's own limit
_BITS = re.compile(r"(?:BF|F|I|U|C)(\d+)")


@dataclass(frozen=True)
class Tensor:
    name: str
    dtype: str
    shape: tuple[int, ...]
    file: Path
    start: int  # from the start of the file
    size: int

    def chunks(self) -> Iterator[bytes]:
        return read_span(self.file, self.start, self.size)


@dataclass(frozen=True)
class Shard:
    tensors: dict[str, Tensor]
    metadata: dict[str, str]


def read_span(path: Path, start: int, size: int, chunk: int = CHUNK) -> Iterator[bytes]:
    with path.open("rb") as file:
        file.seek(start)
        for done in range(0, size, chunk):
            wanted = min(chunk, size - done)
            if len(data := file.read(wanted)) != wanted:
                raise UsageError(f"{path}: became shorter while it was read. Wait until it is saved.")
            yield data


def encode_header(entries: Mapping[str, Any]) -> bytes:
    text = json.dumps(entries, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    return len(text).to_bytes(8, "little") + text


def read_shard(path: Path) -> Shard:
    """What a file holds, once its header is seen to account for every byte of it."""
    try:
        header, data_start = _read_header(path)
        metadata = dict(header.pop("__metadata__", None) or {})
        tensors = [_tensor(name, entry, path, data_start) for name, entry in header.items()]
    except OSError as error:
        raise UsageError(f"{path}: cannot be read: {error.strerror}. Check the path.") from None
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        raise UsageError(f"{path}: its header is not valid safetensors. Save the checkpoint again.") from None
    tensors.sort(key=lambda tensor: (tensor.start, tensor.size))
    end = data_start
    for tensor in tensors:
        if tensor.start != end:
            raise UsageError(f"{path}: {tensor.name} leaves a gap or overlaps. Save the checkpoint again.")
        end += tensor.size
    if (size := path.stat().st_size) != end:
        problem = "is truncated" if size < end else "has bytes after its last tensor"
        raise UsageError(f"{path}: {problem}: {size:,} bytes where its header needs {end:,}. Copy it again.")
    return Shard({tensor.name: tensor for tensor in tensors}, metadata)


def _read_header(path: Path) -> tuple[dict[str, Any], int]:
    with path.open("rb") as file:
        first = file.read(8)
        if first == b"version ":
            raise UsageError(f"{path}: is a Git LFS pointer, not weights. Run `git lfs pull`.")
        length = int.from_bytes(first, "little")
        if length > _LONGEST_HEADER:
            raise ValueError("not a header length")
        text = file.read(length)
    if len(first) < 8 or len(text) < length:
        raise UsageError(f"{path}: is truncated within its header. Copy it again.")
    return json.loads(text), 8 + length


def _tensor(name: str, entry: dict[str, Any], path: Path, data_start: int) -> Tensor:
    dtype, shape, (start, end) = entry["dtype"], tuple(entry["shape"]), entry["data_offsets"]
    if not all(isinstance(number, int) and number >= 0 for number in (*shape, start, end)):
        raise ValueError("not a size")
    bits = int(match[1]) if (match := _BITS.match(dtype)) else 8
    if (end - start) * 8 != math.prod(shape) * bits:
        what = f"{name} has {end - start:,} bytes, which is not {dtype} {list(shape)}"
        raise UsageError(f"{path}: {what}. Save the checkpoint again.")
    return Tensor(name, dtype, shape, path, data_start + start, end - start)
