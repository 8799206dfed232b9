"""What the probes learned about a cluster that its cases need again. It travels to workers as plain data."""

from dataclasses import dataclass, field
from typing import Any


@dataclass
class Facts:
    served: dict[str, str] = field(default_factory=dict)  # group to version
    versions: dict[str, str] = field(default_factory=dict)
    openshift: bool = False
    accelerators: int = 0  # how many a run may hold at once
    unsafe: list[str] = field(default_factory=list)  # why nothing may be created here, and the remedy
    learned: dict[str, Any] = field(default_factory=dict)  # by operators

    def __getattr__(self, name: str) -> Any:
        """What an operator learned, or None if it was not asked."""
        if name.startswith("_") or name == "learned":
            raise AttributeError(name)
        return self.learned.get(name)
