"""What a folder holds, by digest, and how that differs from what was signed."""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import NoReturn

from harness.core.errors import UsageError

NOT_A_FILE = "not a regular file"


def _unreadable(error: OSError) -> NoReturn:
    raise UsageError(f"{error.filename}: cannot be read: {error.strerror}. Check its permissions.") from None


def _digest(path: Path) -> str:
    # A link could be pointed elsewhere after the check, and reading a pipe would never end.
    if path.is_symlink() or not path.is_file():
        return NOT_A_FILE
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        _unreadable(error)


def digests(folder: Path, *, but: str) -> dict[str, str]:
    """The SHA-256 of everything under the folder, hidden files too, by relative name."""
    found = {}
    for parent, folders, files in os.walk(folder, onerror=_unreadable):
        for name in (*files, *(name for name in folders if Path(parent, name).is_symlink())):
            path = Path(parent, name)
            if (relative := path.relative_to(folder).as_posix()) != but:
                found[relative] = _digest(path)
    return dict(sorted(found.items()))


def differences(signed: Mapping[str, str], found: Mapping[str, str]) -> list[str]:
    """Lines such as `changed: report.json`. A name that could pass for a line of its own is quoted."""
    return [
        f"{'added' if name not in signed else 'changed' if name in found else 'removed'}: "
        + (name if name.isprintable() else ascii(name))
        for name in sorted({*signed, *found})
        if signed.get(name) != found.get(name)
    ]
