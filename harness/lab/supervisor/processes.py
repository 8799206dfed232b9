"""Children that cannot outlive the lab."""

import ctypes
import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import psutil

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36


@cache
def _prctl() -> Any:
    return ctypes.CDLL(None).prctl


@cache
def _spawner() -> ThreadPoolExecutor:
    # The death signal comes when the *thread* that forked ends, so one lasting thread forks all.
    return ThreadPoolExecutor(max_workers=1, thread_name_prefix="spawner")


def signal_on_parent_death(number: int) -> None:
    _prctl()(_PR_SET_PDEATHSIG, int(number), 0, 0, 0)


def adopt_orphans() -> None:
    _prctl()(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def spawn(
    argv: Sequence[str | Path], env: Mapping[str, str], cwd: Path, log: Path
) -> subprocess.Popen[bytes]:
    _prctl()

    def fork() -> subprocess.Popen[bytes]:
        with log.open("ab") as output:
            return subprocess.Popen(
                argv,
                env=env,
                cwd=cwd,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                preexec_fn=lambda: signal_on_parent_death(signal.SIGKILL),
            )

    return _spawner().submit(fork).result()


def kill_descendants(pid: int) -> None:
    with suppress(psutil.NoSuchProcess):
        for descendant in psutil.Process(pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                descendant.kill()


def kill_and_reap_own_descendants() -> None:
    """In a process that adopts orphans, returns only when it has no descendant left."""
    with suppress(ChildProcessError):
        while True:
            kill_descendants(os.getpid())
            os.wait()
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
