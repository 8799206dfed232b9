"""What the probes learned about a cluster that its cases need again. It travels to workers as plain data."""

from dataclasses import dataclass, field
from typing import Any, TypeVar

from pydantic import TypeAdapter

F = TypeVar("F")


@dataclass(slots=True)
class Facts:
    """What is known of Kubernetes itself. `of` gives what an operator learned."""

    served: dict[str, str] = field(default_factory=dict)  # group to version
    versions: dict[str, str] = field(default_factory=dict)
    accelerators: int = 0  # how many a run may hold at once
    unsafe: list[str] = field(default_factory=list)  # why nothing may be created here, and the remedy
    nodes_hidden: bool = False
    node_counts: dict[str, int] | None = None  # None where they are hidden, or come on demand
    pools: list[dict[str, str]] = field(default_factory=list)  # the labels of two pools of accelerator nodes
    hami: dict[str, str] | None = None  # what a pod asks for to get a share of a card
    by_operator: dict[str, Any] = field(default_factory=dict)

    @property
    def openshift(self) -> bool:
        return "security.openshift.io" in self.served

    def of(self, model: type[F]) -> F:
        """An operator's facts: the one instance of its dataclass, with the defaults where no probe has run."""
        key = f"{model.__module__}.{model.__qualname__}"
        if not isinstance(found := self.by_operator.get(key, {}), model):
            found = self.by_operator[key] = TypeAdapter(model).validate_python(found)
        return found
