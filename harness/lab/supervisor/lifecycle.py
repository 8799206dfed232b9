"""Launching a part's keeper, waiting for it and seeing it go, from the user's side."""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from harness.core.errors import Inconclusive
from harness.lab.supervisor.components import load_part
from harness.lab.supervisor.layout import PartFiles, can_lock, open_lock, tail, take_lock
from harness.lab.supervisor.part import LabSetup, Say
from harness.lab.supervisor.target import publish

_STOP_SECONDS = 60


def launch(files: PartFiles, setup: LabSetup, after: Sequence[str]) -> None:
    for stale in (files.ready, files.failure, files.progress, files.keep, files.pid):
        stale.unlink(missing_ok=True)
    shutil.rmtree(files.logs, ignore_errors=True)
    files.logs.mkdir(parents=True)
    keeper = [sys.executable, "-u", "-m", "harness.lab.supervisor.keeper"]
    alive = open_lock(files.alive_lock)
    try:
        take_lock(alive)
        with files.keeper_log.open("ab") as log:
            warden = subprocess.Popen(
                [*keeper, files.lab, files.name, json.dumps(asdict(setup)), *after],
                cwd=Path(__file__).parents[3],
                env=os.environ | _absolute_folders(),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[alive],
                start_new_session=True,
            )
    finally:
        os.close(alive)
    threading.Thread(target=warden.wait, daemon=True).start()


def _absolute_folders() -> dict[str, str]:
    names = ("MLCONFORM_CACHE", "MLCONFORM_STATE")
    return {name: str(Path(os.environ[name]).absolute()) for name in names if os.environ.get(name)}


class ProgressRelay:
    """Passes on the lines that a part has said since it was last asked."""

    def __init__(self, files: PartFiles, say: Say) -> None:
        self._file = files.progress
        self._say = say
        self._seen = max(0, len(self._lines()) - (files.read_ready() is None))

    def _lines(self) -> list[str]:
        try:
            return self._file.read_text().split("\n")[:-1]
        except FileNotFoundError:
            return []

    def relay(self) -> None:
        for line in self._lines()[self._seen :]:
            self._seen += 1
            self._say(line)


def wait_ready(parts: Sequence[PartFiles], say: Say) -> None:
    """Has no deadline of its own: a first build takes minutes, and each part bounds its own waits."""
    waiting = {files: ProgressRelay(files, say) for files in parts}
    while True:
        for files, progress in list(waiting.items()):
            progress.relay()
            if files.read_ready() is not None:
                del waiting[files]
            elif not files.is_alive():
                cause = files.failure.read_text() if files.failure.exists() else None
                cause = cause or f"Its keeper was stopped.{tail(files.keeper_log)}"
                raise Inconclusive(f"The lab's {files.name} did not start. {cause}", code="lab")
        if not waiting:
            return
        time.sleep(0.05)


def has_users(files: PartFiles) -> bool:
    # Nobody can share the lock while the keeper holds it on its way out.
    return not can_lock(files.users_lock) and can_lock(files.users_lock, shared=True)


def wait_gone(parts: Sequence[PartFiles], *, force: bool) -> None:
    """With `force`, stops the parts. Without, waits for those that are neither kept nor in use."""
    deadline = time.monotonic() + _STOP_SECONDS
    told: set[PartFiles] = set()
    while left := [p for p in parts if p.is_alive() and (force or not (p.keep.exists() or has_users(p)))]:
        if time.monotonic() > deadline:
            raise Inconclusive(
                f"The lab's {left[0].name} still runs after {_STOP_SECONDS} s.{tail(left[0].keeper_log)}",
                code="lab",
            )
        for files in set(left) - told if force else ():
            with suppress(FileNotFoundError, ProcessLookupError):
                os.kill(int(files.pid.read_text()), signal.SIGTERM)
                told.add(files)
        time.sleep(0.02)


def clear_remains(parts: Sequence[PartFiles]) -> None:
    """Tidies up after parts whose keeper and warden were both killed, or whose machine went down."""
    for files in parts:
        if not files.is_alive() and files.scratch.exists():
            clean(files)
            publish(files, None)


def clean(files: PartFiles) -> None:
    """Removes what a part leaves once its processes are gone, except its logs."""
    load_part(files.name).clean(files.scratch)
    for folder in (files.scratch, files.switches):
        shutil.rmtree(folder, ignore_errors=True)
