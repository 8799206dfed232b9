"""What a lab looks like from the machine that it runs on."""

import subprocess
import sys
from contextlib import contextmanager, suppress

import psutil

from harness.lab.supervisor.layout import PartFiles

RUN = """
import sys
from harness.lab import Lab
with Lab(sys.argv[1]).use(sys.argv[2:]):
    print("up", flush=True)
    sys.stdin.read()
"""


@contextmanager
def start_run(lab, part, *, before=(), **options):
    """A process that uses a part until the block ends."""
    argv = [*before, sys.executable, "-c", RUN, lab.folder, part]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options) as run:
        assert run.stdout.readline() == b"up\n"
        yield run


def processes_of(lab, part):
    """The warden, the keeper, then their descendants."""
    warden = psutil.Process(int(PartFiles(lab.folder, part).pid.read_text()))
    return [warden, *warden.children(recursive=True)]


def alive(processes):
    found = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found
