"""The file that `python -m fixtures.on_device` writes."""

from pathlib import Path
from types import SimpleNamespace
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from harness.core.errors import Failure, Inconclusive, UsageError
from harness.core.support.files import read_text
from harness.nodes.jobs.gang import Outcome, last_line
from harness.nodes.keys import NodeLoad

MAX_BYTES = 64 * 2**20  # it holds whole logs, which NCCL_DEBUG makes long


class ProcessRun(BaseModel):
    log: str
    trouble: str = ""

    def outcome(self) -> Outcome:
        outcome = Outcome.of(self.log)
        if not (outcome.measured or outcome.untested):
            outcome.broken = f"{self.trouble or 'it gave no result'}: {last_line(self.log)}"
        return outcome

    def event(self, kind: str) -> Any:
        """The last of its kind, or else why there is none."""
        outcome = self.outcome()
        if kind in outcome.events:
            return SimpleNamespace(**outcome.events[kind])
        if outcome.untested:
            raise Inconclusive(f"It could not use its device: {outcome.untested}", code="unusable")
        raise Failure(f"The payload never said `{kind}`: {outcome.broken}")


class Tried(BaseModel):
    runs: list[ProcessRun] = []
    given: dict[str, Any] = {}
    load: NodeLoad = NodeLoad.model_construct()
    not_tried: str = ""


class Recording(BaseModel):
    on_device: Literal[1]
    vendor: Literal["NVIDIA", "AMD"] | None
    cases: dict[str, Tried]

    @property
    def paths_not_tried(self) -> str:
        return {None: "CUDA, ROCm or NCCL", "NVIDIA": "ROCm", "AMD": "CUDA"}[self.vendor]


def read_recording(file: Path) -> Recording:
    try:
        return Recording.model_validate_json(read_text(file, MAX_BYTES))
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "the file"
        raise UsageError(
            f"{file}: is not what `python -m fixtures.on_device` saves ({where}: {first['msg']}). Run that again."
        ) from None
