"""A run's workload, and the kind that is a plain process."""

import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

PAYLOAD = Path(__file__).with_name("payload.py")


@dataclass(frozen=True)
class TrainerSpec:
    run_id: str
    plain: dict[str, str]  # variables that anyone may read
    secret: dict[str, str]


class TrainerWorkload(Protocol):
    def start(self) -> None: ...

    def state(self) -> tuple[str, str | None]:
        """PENDING, RUNNING, COMPLETED or FAILED, and why it failed."""

    def logs(self) -> str: ...

    def remove(self) -> None:
        """Returns once nothing of it is left."""


class TrainerProcess:
    def __init__(self, folder: Path, job: TrainerSpec) -> None:
        self._job = job
        self._log = folder / f"{job.run_id}.log"
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-I", "-S", PAYLOAD],
                env=self._job.secret | self._job.plain,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def state(self) -> tuple[str, str | None]:
        if self._process is None:
            return "PENDING", None
        if (code := self._process.poll()) is None:
            return "RUNNING", None
        return ("FAILED", f"the trainer exited with status {code}") if code else ("COMPLETED", None)

    def logs(self) -> str:
        return self._log.read_text() if self._process else ""

    def remove(self) -> None:
        if process := self._process:
            process.kill()
            process.wait()
            self._process = None
        self._log.unlink(missing_ok=True)
