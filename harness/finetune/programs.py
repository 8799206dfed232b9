"""Runs a program of the user's within a deadline, and leaves no process of it behind."""

import os
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from harness.core.errors import Inconclusive

_OUTPUT_LIMIT = 2**20


def run_program(
    command: Sequence[str], folder: Path, env: Mapping[str, str], seconds: float, typed: str = ""
) -> tuple[int | None, str, str]:
    """Its exit status, which is None if it overran, its stdout and its stderr.

    Output goes to files, so a flood cannot fill memory and a stray child cannot hold a pipe open.
    """
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        try:
            process = subprocess.Popen(
                command,
                cwd=folder,
                env=env,
                stdin=subprocess.PIPE,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )
        except OSError as error:
            raise Inconclusive(f"{command[0]} cannot be run: {error.strerror}") from None
        try:
            with suppress(subprocess.TimeoutExpired):
                process.communicate(typed.encode(), seconds)
            code = process.returncode
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        out, err = (os.pread(file.fileno(), _OUTPUT_LIMIT, 0) for file in (stdout, stderr))
    return code, out.decode(errors="replace"), err.decode(errors="replace")
