"""The stand-in's record of runs, each with a workload that it mirrors."""

import json
import re
import threading
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from harness.lab.stand_ins.finetune.checkpoints import StoredCheckpoint
from harness.lab.stand_ins.finetune.workload import TrainerWorkload

_ENDED = ("COMPLETED", "FAILED", "STOPPED", "PAUSED")
_LINE = re.compile(r"(?:\[(trainer|storage)\] )?(.*\n?)")


def _now() -> str:
    return datetime.now(UTC).isoformat()


class MirroredRun:
    def __init__(
        self, fields: dict[str, Any], workload: TrainerWorkload, is_on: Callable[[str], bool]
    ) -> None:
        self.fields = fields | {
            "userId": "lab-user",
            "status": "PENDING",
            "createdAt": _now(),
            "updatedAt": _now(),
        }
        self._workload, self._is_on = workload, is_on
        self._installed = False
        self._checkpoints: list[StoredCheckpoint] = []
        self._lock, self._stopping = threading.Lock(), threading.Lock()
        # As on the real service, the dispatch is answered before the workload exists.
        self._installer = threading.Thread(target=self._install, daemon=True)
        self._installer.start()

    def view(self) -> dict[str, Any]:
        """The record, brought up to date with the workload."""
        with self._lock:
            if self.fields["status"] == "COMPLETED" and self._is_on("status-goes-back"):
                return self.fields | {"status": "RUNNING"}
            if self._installed and self.fields["status"] not in _ENDED:
                status, error = self._workload.state()
                if status == "FAILED" and self._is_on("crash-stays-running"):
                    status, error = "RUNNING", None
                if status == "COMPLETED" and self._is_on("success-reads-failed"):
                    status, error = "FAILED", "the trainer's pod is no longer running"
                if status == "RUNNING" and self._is_on("too-brief-to-see-running"):
                    status = "PENDING"
                self._set(status, error)
            return dict(self.fields)

    def logs(self, component: str) -> list[str]:
        lines = _LINE.findall(self._workload.logs() if self._installed else "")
        return [line for writer, line in lines if line and (writer or "orchestrator") == component]

    def checkpoints(self) -> list[StoredCheckpoint]:
        self.view()
        with self._lock:
            if self.fields["status"] == "COMPLETED" and not self._checkpoints:
                saved = [] if self._is_on("checkpoint-not-listed") else map(json.loads, self.logs("storage"))
                self._checkpoints = [StoredCheckpoint(self.fields, one, self._is_on) for one in saved]
            return self._checkpoints

    def stop(self, status: str = "STOPPED") -> None:
        """Returns once the workload is gone."""
        with self._stopping:
            self._installer.join()
            with self._lock:
                self._installed = False
                if self.fields["status"] not in _ENDED:
                    self._set(status, None)
            self._workload.remove()

    def _install(self) -> None:
        try:
            if self._is_on("install-fails"):
                raise RuntimeError("the chart has no such image")
            self._workload.start()
        except (RuntimeError, OSError) as error:
            self._set("FAILED", f"the install failed: {error}")
        else:
            self._installed = True

    def _set(self, status: str, error: str | None) -> None:
        if status != self.fields["status"]:
            moment = "completedAt" if status in _ENDED else "startedAt"
            self.fields |= {"status": status, "errorMessage": error, "updatedAt": _now(), moment: _now()}
