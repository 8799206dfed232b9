"""Reading the files that people write, and writing ours so that a crash cannot tear them."""

import errno
import functools
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.core.errors import UsageError

MAX_INPUT_BYTES = 2**20


def read_text(path: Path, limit: int = MAX_INPUT_BYTES) -> str:
    """The text of a user's file with any BOM dropped and every line ending in a plain newline."""
    try:
        with path.open("rb") as file:
            raw = file.read(limit + 1)
    except OSError as error:
        raise UsageError(f"{path}: cannot be read: {error.strerror}. Check the path.") from None
    return decode_text(raw, path, limit)


def decode_text(raw: bytes, path: Path | str, limit: int) -> str:
    """As `read_text`, for bytes that came some other way."""
    if len(raw) > limit:
        raise UsageError(f"{path}: is larger than the limit of {limit // 2**20} MiB. Is it the right file?")
    try:
        text = raw.decode(json.detect_encoding(raw))  # as `json.loads` reads bytes: UTF-8 or UTF-16
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path}:{line}: is not valid UTF-8. Save the file as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def write_atomically(path: Path, text: str, *, mode: int = 0o666) -> None:
    """Readers see the old text or the new one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    try:
        partial.touch(mode)
        partial.write_text(text, encoding="utf-8", errors="backslashreplace")
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def is_out_of_room(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def noting_unwritten(problems: list[str], folder: Path) -> Iterator[None]:
    """For a write whose failure must not stop a case or its teardown. The run reports `problems`."""
    try:
        yield
    except OSError as error:
        if error.errno is None or isinstance(error, ConnectionError | TimeoutError):
            raise  # the network's errors are OSErrors too
        if (problem := f"{folder}: {error.strerror}") not in problems:
            problems.append(problem)


write_privately = functools.partial(write_atomically, mode=0o600)
