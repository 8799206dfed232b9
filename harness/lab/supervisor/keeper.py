"""The two detached processes behind each part.

The keeper installs and starts the part, answers commands, and exits when the part has no user left.
Its parent, the warden, adopts every orphan, and once the keeper is gone, by whatever cause, kills them all.
"""

import fcntl
import json
import os
import signal
import sys
import threading
import time
import traceback
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from harness.core.errors import Inconclusive, UsageError
from harness.core.support.files import write_privately
from harness.lab.supervisor import components, control, part, processes
from harness.lab.supervisor.layout import PartFiles, open_lock, tail
from harness.lab.supervisor.lifecycle import clean
from harness.lab.supervisor.target import publish


def main(folder: str, name: str, setup: str, *after: str) -> NoReturn:
    """Inherits the part's `alive_lock`, already held."""
    files = PartFiles(Path(folder), name)
    clean(files)
    for empty in (files.scratch, files.switches):
        empty.mkdir(parents=True)
    # Opened before the fork, so that the keeper's lock holds new users back until the warden is done too.
    users = open_lock(files.users_lock)
    processes.adopt_orphans()
    keeper = os.fork()
    if keeper == 0:
        _keep(files, users, part.LabSetup(**json.loads(setup)), after)

    def stop(*_: object) -> None:
        with suppress(ProcessLookupError):
            os.kill(keeper, signal.SIGKILL)

    signal.signal(signal.SIGTERM, stop)
    write_privately(files.pid, str(os.getpid()))
    while os.wait()[0] != keeper:
        pass
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    _finish(files)


def _keep(files: PartFiles, users: int, setup: part.LabSetup, after: tuple[str, ...]) -> NoReturn:
    def outlive_the_warden(*_: object) -> None:
        processes.adopt_orphans()
        _finish(files)

    def exit_when_unused() -> None:
        fcntl.flock(users, fcntl.LOCK_EX)
        if not files.keep.exists():
            os._exit(0)
        fcntl.flock(users, fcntl.LOCK_UN)

    def start() -> None:
        try:
            _start(files, setup, after)
        except BaseException as error:
            traceback.print_exc()
            foreseen = isinstance(error, Inconclusive | UsageError)
            write_privately(files.failure, str(error) if foreseen else f"{error!r}{tail(files.keeper_log)}")
            os._exit(1)
        threading.Event().wait()

    signal.signal(signal.SIGTERM, outlive_the_warden)
    processes.signal_on_parent_death(signal.SIGTERM)
    for job in (exit_when_unused, start):
        threading.Thread(target=job, daemon=True).start()
    while True:
        time.sleep(1)  # Not `pause`: the signal may reach another thread, and handlers run only in this one.


def _start(files: PartFiles, setup: part.LabSetup, after: tuple[str, ...]) -> None:
    for variable in ("no_proxy", "NO_PROXY"):
        os.environ[variable] = ",".join(filter(None, [os.environ.get(variable), "127.0.0.1,localhost"]))
    os.umask(0o022)  # Pods read files that containerd writes. The lab's own folder keeps other users out.
    ctx, component = part.PartContext(files, setup), components.load_part(files.name)
    component.install(ctx.say)
    for name in after:
        ctx.wait_for(name)
    ctx.command("dead_children", ctx.dead_children)
    started = component.start(ctx)
    control.serve(files.socket, ctx.commands)
    ctx.publish(started)


def _finish(files: PartFiles) -> NoReturn:
    try:
        processes.kill_and_reap_own_descendants()
        for stale in (files.keep, files.socket, files.pid):
            stale.unlink(missing_ok=True)
        clean(files)
        publish(files, None)
    except Exception:
        traceback.print_exc()
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
