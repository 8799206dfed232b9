"""What the service remembers."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from harness.lab.stand_ins.hotload.replica import ModelReplica

ZONE = "US-LAB-01A"


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")


class ApiRecord:
    """A resource as the API returns it. Its status is replaced whole, so a reader never sees half a change."""

    def __init__(self, spec: dict[str, Any], **status: Any) -> None:
        self.spec = {**spec, "organizationId": "lab"}
        self.status = {"createdAt": now(), "updatedAt": now(), **status}

    def update(self, problem: str = "", **status: Any) -> None:
        if problem:
            condition = {"type": "Ready", "status": "STATUS_FALSE", "reason": "Failed", "message": problem}
            status["conditions"] = [{**condition, "zone": ZONE, "lastUpdateTime": now()}]
        self.status = {**self.status, "updatedAt": now(), **status}

    def view(self) -> dict[str, Any]:
        return {"spec": self.spec, "status": self.status}


@dataclass
class HotLoad:
    record: ApiRecord
    replicas: dict[str, dict[str, str]]

    @property
    def state(self) -> str:
        return str(self.record.status["state"]).removeprefix("HOT_LOAD_STATE_")


@dataclass
class ServedDeployment:
    record: ApiRecord
    replicas: list[ModelReplica] = field(default_factory=list)

    def location(self, identity: str) -> tuple[str, str]:
        source = self.record.spec["hotLoad"]
        return source["bucket"], f"{source.get('pathPrefix', '').strip('/')}/{identity}".lstrip("/")
