"""The one registry of faults. The modules in the entry-point group `mlconform.faults` add to it."""

import inspect
import pkgutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from importlib import import_module
from typing import Any, Literal, TypeVar

from harness.core import registry
from harness.core.cases.catalog import CaseSpec
from harness.lab.lab import Lab

# A fault breaks the lab, yields changes to merge over the lab's target, and then mends what it broke.
Injection = Iterator[Mapping[str, Any]]
# One that also has the parameter `kind` gets there the name of the kind that its case runs on.
Injector = Callable[[Lab], Injection]
F = TypeVar("F", bound=Injector)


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
    # `error` where the step rests on something that the vendor does not document. With `skip` the step is
    # empty, and the reason must name the integration of the case's kind.
    verdict: str = "fail"
    # It takes a lab of this many nodes, and every result outside `variants` must then pass.
    nodes: int = 0
    # It breaks only these job kinds or serving kinds. Empty for a fault that breaks any.
    kinds: Sequence[str] = ()
    kind: str | None = None  # the one that `on` chose
    site: str | None = None  # its case can run only with this one staged

    @property
    def id(self) -> str:
        return f"{self.case}[{self.kind}]" if self.kind else self.case

    def breaks(self, spec: CaseSpec) -> bool:
        return self.case == spec.id and (
            not self.kinds or not set(self.kinds).isdisjoint(spec.kinds.values())
        )

    def on(self, kind: str | None) -> "Fault":
        """The fault for the variant of its case on this kind."""
        inject: Callable[..., Any] = self.inject
        takes_it = kind and "kind" in inspect.signature(inject).parameters
        return replace(self, kind=kind, inject=partial(inject, kind=kind) if takes_it else inject)


Why = Literal["set-up", "hardware", "upstream"]


@dataclass(frozen=True)
class Exemption:
    """A step that claims nothing of the platform, needs hardware to break, or already fails upstream."""

    case: str
    step: str
    why: Why
    reason: str


_faults: dict[tuple[str, ...], Fault] = {}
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
    site: str | None = None,
) -> Callable[[Injector], Injector]:
    """Register a fault under which `case` must fail at `step`. Its docstring says what is broken."""

    def register(inject: Injector) -> Injector:
        text = about or " ".join((inject.__doc__ or "").split())
        kinds = getattr(inject, "kinds", ())
        _faults[case, name, *kinds] = Fault(
            case,
            name,
            step,
            text,
            contextmanager(inject),
            variants,
            leaves_leftovers,
            verdict,
            nodes,
            kinds,
            site=site,
        )
        return inject

    return register


def about(text: str) -> Callable[[Injector], Injector]:
    """Says what is broken, for an injector that is made to measure and so has no docstring."""

    def describe(inject: Injector) -> Injector:
        inject.__doc__ = text
        return inject

    return describe


def only_on(*kinds: str) -> Callable[[F], F]:
    """Marks an injector that breaks only these job kinds or serving kinds."""

    def mark(inject: F) -> F:
        setattr(inject, "kinds", kinds)  # noqa: B010 - functions declare no such attribute
        return inject

    return mark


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
    """`case` may name a kind, as in `C12[rayjob]`."""
    _import_all()
    case, _, kind = case.removesuffix("]").partition("[")
    named = (one for one in _faults.values() if (one.case, one.name) == (case, name))
    return next(one for one in named if not (kind and one.kinds) or kind in one.kinds).on(kind or None)
