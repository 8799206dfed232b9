"""The temporary folder of `check`'s private control plane. One that a kill left goes with the next `check`."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from harness.core.errors import Inconclusive, UsageError

_PREFIX = "mlconform-check-"


@contextmanager
def _held(folder: str | Path, *, wait: bool) -> Iterator[None]:
    """The kernel frees the lock however its holder ends."""
    from harness.lab.supervisor.layout import take_lock

    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        take_lock(descriptor, wait=wait)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def plane_folder() -> Iterator[str]:
    with (
        tempfile.TemporaryDirectory(prefix=_PREFIX, ignore_cleanup_errors=True) as folder,
        _held(folder, wait=True),
    ):
        Path(folder, "held").touch()
        yield folder


def remove_abandoned() -> None:
    """What cannot be removed now is left for the next time."""
    with suppress(OSError):
        for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*") if sys.platform == "linux" else ():
            with suppress(OSError, Inconclusive, UsageError):
                _remove_if_abandoned(folder)


def _remove_if_abandoned(folder: Path) -> None:
    from harness.lab.lab import Lab

    # A folder is locked before anything is put in it, so an empty one may be about to be locked.
    if folder.lstat().st_uid == os.getuid() and any(folder.iterdir()):
        with _held(folder, wait=False):
            lab = Lab(folder)
            if not any(part.in_use for part in lab.status()):
                lab.down()
                shutil.rmtree(folder)
