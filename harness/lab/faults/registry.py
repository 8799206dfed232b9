"""The one registry of faults. The modules in the entry-point group `mlconform.faults` add to it."""

import pkgutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any, Literal

from harness.core import registry
from harness.lab.lab import Lab

# A fault breaks the lab, yields changes to merge over the lab's target, and then mends what it broke.
Injection = Iterator[Mapping[str, Any]]
Injector = Callable[[Lab], Injection]


@dataclass(frozen=True)
class Fault:
    case: str
    name: str
    step: str
    about: str
    inject: Callable[[Lab], AbstractContextManager[Mapping[str, Any]]]
    variants: Sequence[str] = ()
    # The fault is that deletion does not work, so the run must report a leftover; the undo removes it.
    leaves_leftovers: bool = False
    # `error` where the step rests on something that the vendor does not document.
    verdict: str = "fail"
    # It takes a lab of this many nodes, and every result outside `variants` must then pass.
    nodes: int = 0


Why = Literal["set-up", "hardware", "upstream"]


@dataclass(frozen=True)
class Exemption:
    """A step that claims nothing of the platform, needs hardware to break, or already fails upstream."""

    case: str
    step: str
    why: Why
    reason: str


_faults: dict[tuple[str, str], Fault] = {}
_exemptions: list[Exemption] = []


def fault(
    case: str,
    name: str,
    *,
    step: str,
    about: str = "",
    variants: Sequence[str] = (),
    leaves_leftovers: bool = False,
    verdict: str = "fail",
    nodes: int = 0,
) -> Callable[[Injector], Injector]:
    """Register a fault under which `case` must fail at `step`. Its docstring says what is broken."""

    def register(inject: Injector) -> Injector:
        text = about or " ".join((inject.__doc__ or "").split())
        _faults[case, name] = Fault(
            case, name, step, text, contextmanager(inject), variants, leaves_leftovers, verdict, nodes
        )
        return inject

    return register


def about(text: str) -> Callable[[Injector], Injector]:
    """Says what is broken, for an injector that is made to measure and so has no docstring."""

    def describe(inject: Injector) -> Injector:
        inject.__doc__ = text
        return inject

    return describe


def faults_of(case: str, steps: Mapping[str, Mapping[str, Injector]]) -> None:
    """Register a case's faults at once: for each step, its injectors by the fault's name."""
    for step, injectors in steps.items():
        for name, inject in injectors.items():
            fault(case, name, step=step)(inject)


def each_in(table: Mapping[str, Mapping[str, Mapping[str, str]]]) -> Iterator[tuple[str, str, str, str]]:
    """The case, step, name and description of each fault, from a table that nests them in this order."""
    for case, steps in table.items():
        yield from ((case, step, *fault) for step, faults in steps.items() for fault in faults.items())


def switch_fault(
    case: str,
    name: str,
    *,
    part: str,
    step: str,
    about: str,
    target: Mapping[str, Any] | None = None,
    variants: Sequence[str] = (),
    verdict: str = "fail",
) -> None:
    """Register a fault that is one switch, of the same name, on the component that `part` names."""

    @fault(case, name, step=step, about=about, variants=variants, verdict=verdict)
    def inject(lab: Lab) -> Injection:
        with lab.switch(part, name):
            yield target or {}


def no_fault(case: str, *steps: str, why: Why, reason: str) -> None:
    """List steps that no fault breaks. Write each as the case does, with its `{placeholders}`."""
    _exemptions.extend(Exemption(case, step, why, reason) for step in steps)


@cache
def _import_all() -> None:
    for home in registry.load_all(registry.FAULTS).values():
        for module in pkgutil.walk_packages(getattr(home, "__path__", []), f"{home.__name__}."):
            import_module(module.name)


def all_faults() -> list[Fault]:
    _import_all()
    return list(_faults.values())


def all_exemptions() -> list[Exemption]:
    _import_all()
    return list(_exemptions)


def find_fault(case: str, name: str) -> Fault:
    _import_all()
    return _faults[case, name]
