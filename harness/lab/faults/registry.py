"""The one registry of faults. Every other module in this package adds to it."""

import pkgutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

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
    leaves_things: bool = False


_faults: dict[tuple[str, str], Fault] = {}


def fault(
    case: str,
    name: str,
    *,
    step: str,
    about: str = "",
    variants: Sequence[str] = (),
    leaves_things: bool = False,
) -> Callable[[Injector], Injector]:
    """Register a fault under which `case` must fail at `step`. Its docstring says what is broken."""

    def register(inject: Injector) -> Injector:
        text = about or " ".join((inject.__doc__ or "").split())
        _faults[case, name] = Fault(case, name, step, text, contextmanager(inject), variants, leaves_things)
        return inject

    return register


def switch_fault(
    case: str,
    name: str,
    *,
    part: str,
    step: str,
    about: str,
    target: Mapping[str, Any] | None = None,
    variants: Sequence[str] = (),
    leaves_things: bool = False,
) -> None:
    """Register a fault that is one switch, of the same name, on a part of the lab."""

    @fault(case, name, step=step, about=about, variants=variants, leaves_things=leaves_things)
    def inject(lab: Lab) -> Injection:
        with lab.switch(part, name):
            yield target or {}


def all_faults() -> list[Fault]:
    for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
        import_module(f"{__package__}.{module.name}")
    return list(_faults.values())


def find_fault(case: str, name: str) -> Fault:
    all_faults()
    return _faults[case, name]
