"""When the platform did something, by its own stamps."""

import time
from dataclasses import dataclass, field
from datetime import datetime

_STAMP_RESOLUTION = 1.0


@dataclass(frozen=True)
class Moment:
    stamp: str  # Kubernetes cuts its stamps to whole seconds
    seen: float = field(default_factory=time.monotonic)

    def since(self, earlier: "Moment") -> float:
        """The runner's finer time where the stamps bear it out, so a runner that stood still adds nothing."""
        stamped = (datetime.fromisoformat(self.stamp) - datetime.fromisoformat(earlier.stamp)).total_seconds()
        watched = self.seen - earlier.seen
        return round(max(0, watched if abs(watched - stamped) < _STAMP_RESOLUTION else stamped), 3)
