"""What a component of the lab is, and which of them a run needs.

An entry point in the group `mlconform.lab_components` names anything whose attributes are the fields of a `Part`
or, with `ADD_ON = True`, of an `AddOn`. A module will do. An instance has mypy check it too.
"""

import sys
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, fields
from functools import cache
from inspect import isclass, ismodule
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from harness.core import registry
from harness.core.errors import UsageError
from harness.core.support.documents import closest, nearest

if TYPE_CHECKING:
    from harness.lab.cluster.cluster import LabCluster
    from harness.lab.supervisor.part import PartContext, Say, Started

CLUSTER = "cluster"


@dataclass(frozen=True, kw_only=True)
class Component:
    NEEDS: tuple[str, ...] = ()
    WANTS: tuple[str, ...] = ()
    GIVES: tuple[str, ...] = ()
    ONLY_IF_NEEDED: bool = False
    fully_works: Callable[[], bool] = lambda: True


@dataclass(frozen=True, kw_only=True)
class Part(Component):
    """A component of the lab with a keeper process of its own. It stops when its last user ends.

    - `NEEDS`: components that must be up first. `WANTS`: others, started first where their `fully_works()`.
    - `GIVES`: capabilities, and `opt_in` keys. A run starts it for a case that needs or prefers one.
    - `ONLY_IF_NEEDED`: it costs too much to start for a case that only prefers it.
    - `install(say)`: slow downloads and builds into the cache.
    - `start(ctx)`: returns once the part does its job.
    - `clean(folder)`: removes what killing its processes does not, before a start and after a stop.
    """

    ADD_ON: Literal[False] = False
    install: Callable[["Say"], object] = lambda say: None
    start: Callable[["PartContext"], "Started"]
    clean: Callable[[Path], None] = lambda folder: None


@dataclass(frozen=True, kw_only=True)
class AddOn(Component):
    """A component of the lab that runs in the cluster's keeper, and stays until the cluster stops.

    - `NEEDS`, `WANTS`, `GIVES`, `ONLY_IF_NEEDED` and `fully_works` are as a `Part`'s.
    - `STANDARD`: the name `cluster` includes it.
    - `install(ctx)`: slow downloads and builds, before the cluster starts.
    - `crds(cluster)`: definitions that are established before any add-on starts.
    - `start(cluster)`: runs side by side with the other add-ons, after those that it needs.
    """

    ADD_ON: Literal[True] = True
    STANDARD: bool = False
    install: Callable[["PartContext"], object] = lambda ctx: None
    crds: Callable[["LabCluster"], list[dict[str, Any]]] = lambda cluster: []
    start: Callable[["LabCluster"], "Started"]


@cache
def load(name: str) -> Part | AddOn:
    return declared_by(name, registry.load(registry.LAB_COMPONENTS, name))


def declared_by(name: str, source: object) -> Part | AddOn:
    given = {key: getattr(source, key) for key in dir(source) if not key.startswith("_")}
    kind = AddOn if given.get("ADD_ON") else Part
    defaults = {each.name: each.default for each in fields(kind)}
    lacking = {each.name for each in (*fields(Part), *fields(AddOn))} - (given.keys() & defaults.keys())

    def refused(problem: str) -> UsageError:
        return UsageError(f"The lab's component {name} {problem} Mend or remove its package.")

    for key, value in given.items():
        if key in defaults:
            if wanted := _mistyped(value, defaults[key]):
                raise refused(f"declares {key} as {value!r}. It must be {wanted}.")
        elif isclass(value) or ismodule(value):
            continue
        elif key in lacking:
            raise refused(f"declares {key}, which takes ADD_ON = {kind is Part}.")
        # A module has names of its own too, so only one that is nearly a declaration counts as a slip.
        elif meant := closest(key, lacking, 0.8):
            raise refused(f"has {key}, which declares nothing. Name it {meant}, or else _{key}.")
    if "start" not in given:
        raise refused("has no function `start`.")
    return kind(**{key: given[key] for key in given.keys() & defaults.keys()})


def _mistyped(value: object, default: object) -> str | None:
    if isinstance(default, bool):
        return None if isinstance(value, bool) else "True or False"
    if isinstance(default, tuple):
        fits = isinstance(value, tuple | list | set) and all(isinstance(each, str) for each in value)
        return None if fits else 'a tuple of names, such as ("kueue",)'
    return None if callable(value) else "a function"


def load_part(name: str) -> Part:
    part = load(name)
    assert isinstance(part, Part)
    return part


def load_add_on(name: str) -> AddOn:
    add_on = load(name)
    assert isinstance(add_on, AddOn)
    return add_on


def names() -> list[str]:
    return registry.names(registry.LAB_COMPONENTS)


def is_add_on(name: str) -> bool:
    return name in names() and load(name).ADD_ON


def is_standard(name: str) -> bool:
    return is_add_on(name) and load_add_on(name).STANDARD


def keeper_of(name: str) -> str:
    return CLUSTER if is_add_on(name) else name


def giving(wanted: Collection[str]) -> list[str]:
    return [name for name in names() if any(each in wanted for each in load(name).GIVES)]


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
        component = load(choose("component", name, names()))
        after = [*component.NEEDS, *(other for other in component.WANTS if load(other).fully_works())]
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
    if name not in choices:
        raise UsageError(f"The lab has no {kind} {name!r}. {nearest(name, choices)}")
    return name
