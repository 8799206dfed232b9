"""The checkpoint that a finished run leaves in the service's storage."""

import json
import secrets
from collections.abc import Callable
from typing import Any

import numpy
from safetensors.numpy import save


class StoredCheckpoint:
    def __init__(self, run: dict[str, Any], saved: dict[str, Any], is_on: Callable[[str], bool]) -> None:
        """`saved` is what the trainer wrote: its step and its weights."""
        self.id = f"ck{secrets.token_hex(6)}"
        weights = save({"scores": numpy.array(saved["scores"], dtype="float32")})
        self.files = {
            "weights/model.safetensors": weights,
            "orchestrator/progress.json": json.dumps({"step": saved["step"]}).encode(),
        }
        self._fields = {
            "id": self.id,
            "rftRunId": run["id"],
            "step": saved["step"],
            "storageUrl": f"s3://checkpoints/{run['id']}/step_{saved['step']}",
            "sizeBytes": sum(map(len, self.files.values())),
            "createdAt": run["completedAt"],
        }
        # The upload outlasts the run. It is counted in reads, so that no machine is too slow to see it.
        self._statuses = ["UPLOADING", "FAILED" if is_on("checkpoint-upload-fails") else "READY"]
        if is_on("checkpoint-corrupt"):
            self.files["weights/model.safetensors"] = bytes(len(weights))
        if is_on("checkpoint-lacks-a-file"):
            del self.files["weights/model.safetensors"]

    def view(self) -> dict[str, Any]:
        status = self._statuses.pop(0) if len(self._statuses) > 1 else self._statuses[0]
        return self._fields | {"status": status}
