"""The driver for each section of a target, and probing them all at once."""

from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

from harness.core import registry
from harness.core.capabilities import absent, sections, unknown
from harness.core.cases.catalog import CaseSpec, needs_of
from harness.core.cases.selection import Execution
from harness.core.driver import Driver, Findings
from harness.core.errors import Missing, UsageError
from harness.core.target import Target


def sections_of(cases: Iterable[CaseSpec]) -> list[str]:
    needed = {section for spec in cases for section in spec.sections}
    return [section for section in sections() if section in needed]


def open_drivers(target: Target, wanted: Iterable[str]) -> dict[str, Driver]:
    """Drivers for those of the wanted sections that the target has. The others are never imported."""
    return {name: registry.load(registry.AREAS, name)(target) for name in wanted if name in target.sections}


def executions_of(
    cases: Sequence[CaseSpec], drivers: Mapping[str, Driver], repeat: int = 1, found: Findings | None = None
) -> list[Execution]:
    """A case runs once for each item of its `for_each`, or on its kind, or for each variant of its driver."""

    def variants(spec: CaseSpec) -> list[str]:
        if spec.for_each_kind:
            return [spec.variant or ""]
        if spec.for_each:
            return found.lists.get(spec.for_each, []) if found else []
        return [
            name for section in spec.sections & drivers.keys() for name in drivers[section].variants_of(spec)
        ]

    return [
        Execution(spec, variant or None, round_)
        for round_ in range(1, repeat + 1)
        for spec in cases
        for variant in variants(spec) or [""]
    ]


def probe(cases: Sequence[CaseSpec], drivers: Mapping[str, Driver]) -> Findings:
    def one(section: str) -> Findings:
        mine = [spec for spec in cases if section in spec.sections]
        needs = needs_of(mine, section)
        if section not in drivers:
            evidence, remedy = f"The target has no {section} section", "Add one; see docs/target.md."
            return Findings([absent(need, evidence, remedy, Missing.NOT_CONFIGURED) for need in needs])
        try:
            return drivers[section].probe(mine)
        except UsageError:
            raise
        except Exception as error:
            return Findings([unknown(need, str(error) or repr(error)) for need in needs])

    with ThreadPoolExecutor() as pool:
        return _together(pool.map(one, sections_of(cases)))


def _together(parts: Iterable[Findings]) -> Findings:
    total = Findings()
    for part in parts:
        total.capabilities += part.capabilities
        total.warnings += part.warnings
        total.identity |= part.identity
        total.versions |= part.versions
        total.blockers |= part.blockers
        total.facts |= part.facts
        total.lists |= part.lists
        # The smallest binds: it may be a quota on workers that bill.
        total.capacity = min(filter(None, (total.capacity, part.capacity)), default=None)
    return total
