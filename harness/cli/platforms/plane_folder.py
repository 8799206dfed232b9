"""The private control plane of `check` and `plan`, in a temporary folder that goes however the command ends."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from harness.core.errors import UsageError

if TYPE_CHECKING:
    from harness.lab.plane import PrivatePlane

_PREFIX = "mlconform-check-"
# Its input ends when the command does. The plane's programs die at that moment too, and may still write.
_JANITOR = 'read _; for try in 1 2 3; do rm -rf -- "$0" && break; sleep 1; done'


@contextmanager
def _held(folder: str | Path, *, wait: bool) -> Iterator[None]:
    """The kernel frees the lock however its holder ends."""
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield
    finally:
        os.close(descriptor)


@contextmanager
def plane_folder() -> Iterator[str]:
    folder, quiet = tempfile.mkdtemp(prefix=_PREFIX), subprocess.DEVNULL
    argv = ["/bin/sh", "-c", _JANITOR, folder]
    with (
        subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True),
        _held(folder, wait=True),
    ):
        Path(folder, "held").touch()
        yield folder


@contextmanager
def private_plane(release: str, say: Callable[[str], None], way_out: str = "") -> "Iterator[PrivatePlane]":
    if sys.platform != "linux":
        raise UsageError(f"The private control plane runs only on Linux. {way_out}".strip())
    from harness.lab.plane import PrivatePlane

    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    with plane_folder() as folder, closing(PrivatePlane(Path(folder), release, say)) as plane:
        yield plane


def remove_abandoned() -> None:
    """For a folder whose janitor was killed too. What cannot be removed now is left for the next time."""
    with suppress(OSError):
        for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*") if sys.platform == "linux" else ():
            with suppress(OSError):
                # A folder is locked before anything is put in it, so an empty one may be about to be locked.
                if folder.lstat().st_uid == os.getuid() and any(folder.iterdir()):
                    with _held(folder, wait=False):
                        shutil.rmtree(folder)
