"""What a component of the lab is, and which of them a run needs.

A component is a module in the entry-point group `mlconform.lab_components`. Every use of the lab imports
all of them, so each imports what is heavy inside its functions. It has:

- `NEEDS`: components that must be up first.
- `GIVES` (optional): capabilities, and `opt_in` keys. A run starts it for a case that needs or prefers one.
- `ONLY_IF_NEEDED = True` (optional): it costs too much to start for a case that only prefers it.
- `WANTS` (optional): components started first, where their `fully_works()` (optional) is true.

A **part** has a keeper process of its own, and stops when its last user ends. It also has:

- `start(ctx: PartContext) -> Started`: returns once the part does its job.
- `install(say)` (optional): slow downloads and builds into the cache.
- `clean(folder)` (optional): removes what killing its processes does not, before a start and after a stop.

An **add-on** sets `ADD_ON = True`. It runs in the cluster's keeper, and stays until the cluster stops:

- `start(cluster: LabCluster) -> Started`: runs side by side with the other add-ons, after those it needs.
- `install(ctx: PartContext)` (optional): slow downloads and builds, before the cluster starts.
- `crds(cluster) -> list[dict]` (optional): established before any add-on starts.
- `STANDARD = True` (optional): the name `cluster` includes it.
"""

import difflib
import sys
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from types import ModuleType

from harness.core import registry
from harness.core.errors import UsageError

CLUSTER = "cluster"


def load(name: str) -> ModuleType:
    module: ModuleType = registry.load(registry.LAB_COMPONENTS, name)
    return module


def names() -> list[str]:
    return registry.names(registry.LAB_COMPONENTS)


def is_add_on(name: str) -> bool:
    return name in names() and getattr(load(name), "ADD_ON", False)


def is_standard(name: str) -> bool:
    return is_add_on(name) and getattr(load(name), "STANDARD", False)


def keeper_of(name: str) -> str:
    return CLUSTER if is_add_on(name) else name


def giving(wanted: Collection[str]) -> list[str]:
    return [name for name in names() if any(each in wanted for each in getattr(load(name), "GIVES", ()))]


@dataclass
class StartOrder:
    """Each component comes after those that it needs."""

    parts: dict[str, list[str]] = field(default_factory=dict)
    """With the parts that each waits for."""
    add_ons: list[str] = field(default_factory=list)


def start_order(chosen: Iterable[str]) -> StartOrder:
    if sys.platform != "linux":
        raise UsageError(
            "The lab runs only on Linux. Run mlconform in a Linux virtual machine, "
            "or name a platform of your own with --target FILE."
        )
    order = StartOrder()

    def add(name: str, needed_by: tuple[str, ...]) -> None:
        if name in needed_by:
            raise UsageError(f"These components of the lab need each other: {', '.join(needed_by)}.")
        module = load(choose("part", name, names()))
        wants = getattr(module, "WANTS", ())
        after = [*module.NEEDS, *(w for w in wants if getattr(load(w), "fully_works", lambda: True)())]
        for other in after:
            if not (is_add_on(name) and other == CLUSTER):
                add(other, (*needed_by, name))
        order.parts.setdefault(keeper_of(name), [] if is_add_on(name) else [*map(keeper_of, after)])
        if name == CLUSTER:
            for standard in filter(is_standard, names()):
                add(standard, ())
        elif is_add_on(name) and name not in order.add_ons:
            order.add_ons.append(name)

    for name in chosen:
        add(name, ())
    return order


def choose(kind: str, name: str, choices: Sequence[str]) -> str:
    if name in choices:
        return name
    nearest = "".join(f" Did you mean {near!r}?" for near in difflib.get_close_matches(name, choices, n=1))
    raise UsageError(f"The lab has no {kind} {name!r}.{nearest} Choose from: {', '.join(choices)}.")
