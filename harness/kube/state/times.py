"""Kubernetes' times."""

from datetime import UTC, datetime


def seconds_of(stamp: object) -> float | None:
    """Seconds since 1970, from one of Kubernetes' times."""
    try:
        time = datetime.fromisoformat(str(stamp))
        return (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()
    except (ValueError, OverflowError):
        return None


def as_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
