"""The API's objects in the harness's terms. Protobuf's JSON leaves out every empty field."""

from datetime import UTC, datetime
from typing import Any

from harness.core import dig
from harness.hotload.hosted.service import DeploymentState, HostedResource, Load, Phase, Replica

# Each enum's names in the order of their numbers, from 1.
_STATUSES = ("CREATING", "UPDATING", "DELETING", "ERROR", "FAILED", "READY")
_LOAD_STATES = ("PENDING", "IN_PROGRESS", "COMPLETED", "FAILED", "CANCELED")
_REPLICA_STATES = ("PENDING_UPDATE", "UPDATING", "READY", "ERROR")
_ENDS = {"COMPLETED": Phase.COMPLETED, "FAILED": Phase.FAILED, "CANCELED": Phase.CANCELED}


def _enum(value: Any, prefix: str, names: tuple[str, ...]) -> str:
    if isinstance(value, int) and 1 <= value <= len(names):
        return names[value - 1]
    return str(value or "UNSPECIFIED").removeprefix(prefix)


def _time(text: Any) -> datetime | None:
    try:
        moment = datetime.fromisoformat(text)
    except (TypeError, ValueError):
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _with_conditions(state: str, raw: Any) -> str:
    said = [
        ": ".join(str(condition[key]) for key in ("reason", "message") if condition.get(key))
        for condition in dig(raw, "status", "conditions") or []
    ]
    return "; ".join(filter(None, [state, *said]))


def as_resource(kind: str, raw: Any) -> HostedResource:
    return HostedResource(kind, dig(raw, "spec", "id") or "", dig(raw, "spec", "name") or "")


def as_deployment(raw: Any) -> DeploymentState:
    spec, status = dig(raw, "spec") or {}, _enum(dig(raw, "status", "status"), "STATUS_", _STATUSES)
    source = spec.get("hotLoad")
    return DeploymentState(
        id=spec.get("id", ""),
        name=spec.get("name", ""),
        ready=status == "READY",
        failed=status in ("FAILED", "DELETING"),
        words=_with_conditions(status, raw),
        model=dig(spec, "model", "name") or "",
        fewest_replicas=int(dig(spec, "autoscaling", "min") or 1),
        snapshots=(source.get("bucket", ""), source.get("pathPrefix", "").strip("/")) if source else None,
        raw=raw,
    )


def as_load(raw: Any) -> Load:
    state = _enum(dig(raw, "status", "state"), "HOT_LOAD_STATE_", _LOAD_STATES)
    return Load(
        id=dig(raw, "spec", "id") or "",
        identity=dig(raw, "spec", "identity") or "",
        phase=_ENDS.get(state, Phase.ACTIVE),
        words=_with_conditions(state, raw),
        chain=tuple(link.get("identity", "") for link in dig(raw, "spec", "snapshotChain") or []),
        created=_time(dig(raw, "status", "createdAt")),
        finished=_time(dig(raw, "status", "finishedAt")),
        raw=raw,
    )


def as_replica(raw: dict[str, Any]) -> Replica:
    state, identity = _enum(raw.get("state"), "", _REPLICA_STATES), raw.get("currentSnapshotIdentity", "")
    reason = f": {raw['errorReason']}" if raw.get("errorReason") else ""
    name = "/".join(filter(None, (raw.get("zone"), raw.get("name"))))
    return Replica(name, state == "READY", identity, f"{state} on {identity or 'no snapshot'}{reason}")
