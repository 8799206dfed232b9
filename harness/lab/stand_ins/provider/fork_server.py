"""Starts containers by forking, since importing `runpod` anew takes seconds for each worker.

It runs in the environment that has RunPod's SDK, and imports nothing of the harness.
"""

import gc
import importlib
import json
import os
import signal
import socket
import sys
import traceback
from functools import cache
from typing import Any, NoReturn

# Without these two RunPod's worker dials a public DNS server and tests a GPU. No container may unset them.
OFFLINE = {"RUNPOD_SKIP_AUTO_SYSTEM_CHECKS": "true", "RUNPOD_SKIP_GPU_CHECK": "true"}


def _become(env: dict[str, str], home: str) -> None:
    """Only what the request names: no proxy, and no home folder with a real key in it."""
    os.environ.clear()
    path = f"{os.path.dirname(sys.executable)}:/usr/bin:/bin"  # noqa: PTH120
    # The lab's machines have no GPU, whatever this one has.
    os.environ.update(
        {**env, **OFFLINE, "CUDA_VISIBLE_DEVICES": "", "HOME": home, "TMPDIR": home, "PATH": path}
    )


def _warm_up() -> None:
    # Each import of the SDK asks for the CPU's name, which starts another Python.
    cpuinfo: Any = importlib.import_module("cpuinfo")
    cpuinfo.get_cpu_info = cache(cpuinfo.get_cpu_info)
    for name in ("runpod", "runpy", "tempfile", "urllib.request", "multiprocessing.sharedctypes"):
        importlib.import_module(name)
    # The SDK reads its variables on import, so each worker imports it again. Its dependencies stay loaded.
    for name in [name for name in sys.modules if name.partition(".")[0] == "runpod"]:
        del sys.modules[name]
    importlib.import_module("tempfile").tempdir = None  # type: ignore[attr-defined]
    gc.freeze()


def _run(request: dict[str, Any], connection: socket.socket) -> NoReturn:
    try:
        os.setsid()
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        connection.sendall(f"{os.getpid()}\n".encode())
        connection.close()
        log = os.open(request["log"], os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        for stream in (1, 2):
            os.dup2(log, stream)
        os.chdir(request["home"])
        _become(request["env"], request["home"])
        argv = request["argv"]
        if argv[:2] not in (["python", "-c"], ["python3", "-c"]):
            os.execvp(argv[0], argv)
        sys.argv = ["-c", *argv[3:]]
        exec(argv[2], {"__name__": "__main__"})
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def main(address: str, home: str) -> None:
    _become({}, home)
    _warm_up()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(address)
    listener.listen()
    while True:
        connection, _ = listener.accept()
        with connection:
            with connection.makefile("rb") as lines:
                line = lines.readline()
            if line and os.fork() == 0:
                listener.close()
                _run(json.loads(line), connection)


if __name__ == "__main__":
    main(*sys.argv[1:])
