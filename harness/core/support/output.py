"""Keeps users' text from issuing a workflow command, in all that a process prints.

GitHub's runner obeys a line that starts with `::` after any white space, and `##[` anywhere in a line. A
carriage return ends a line too. Azure's agent obeys `##vso[`. No variable tells of either in a container,
so this holds everywhere.
"""

import io
import os
import re
import sys
from contextlib import suppress
from typing import TextIO

_COMMAND = re.compile(r"(?:(?<![^\r\n])(?:[^\S\r\n]|\ufeff)*:(?=:)|##(?:vso)?(?=\[)).")


def defused(text: str) -> str:
    """The mark's last character is spelled out, in a way that JSON and double-quoted YAML read as before."""
    return _COMMAND.sub(lambda found: f"{found[0][:-1]}\\u{ord(found[0][-1]):04x}", text)


class _Guard(io.FileIO):
    """It lies below the text layer, which click replaces in some locales."""

    _line = ""

    def write(self, data: bytes, /) -> int:  # type: ignore[override]
        # A mark may come in two writes.
        whole = defused(self._line + bytes(data).decode(errors="surrogateescape"))
        fresh, self._line = whole[len(self._line) :], whole.rpartition("\n")[2]
        self.write_as_is(fresh.encode(errors="surrogateescape"))
        return len(data)

    def write_as_is(self, data: bytes) -> None:
        with suppress(BrokenPipeError):  # a reader that left, such as `head`, must not change the exit code
            while data:
                data = data[os.write(self.fileno(), data) :]


def guarded(stream: TextIO) -> TextIO:
    if isinstance(stream, io.TextIOWrapper) and not isinstance(stream.buffer, _Guard):
        with suppress(io.UnsupportedOperation):  # it is in memory
            guard = _Guard(stream.fileno(), "w", closefd=False)
            stream.flush()
            # A platform's words may not fit the locale.
            return io.TextIOWrapper(guard, stream.encoding, "backslashreplace", write_through=True)
    return stream


def guard_output() -> None:
    sys.stdout, sys.stderr = guarded(sys.stdout), guarded(sys.stderr)


def issue(command: str, stream: TextIO) -> None:
    """Prints a workflow command of the harness's own."""
    if isinstance(guard := getattr(stream, "buffer", None), _Guard):
        guard.write_as_is(f"{command}\n".encode())
    else:
        print(command, file=stream, flush=True)
