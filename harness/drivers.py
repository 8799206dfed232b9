"""The driver for each section of a target, and probing them all at once."""

from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

from harness.core.capabilities import absent, unknown
from harness.core.catalog import CaseSpec
from harness.core.driver import Driver, Findings
from harness.core.errors import Missing, UsageError
from harness.core.selection import Slot
from harness.core.target import Target

_CLASSES = {
    "cluster": ("harness.kube.driver", "ClusterDriver"),
    "hotload": ("harness.hotload.driver", "HotloadDriver"),
    "finetune": ("harness.finetune.driver", "FinetuneDriver"),
    "provider": ("harness.provider.driver", "ProviderDriver"),
}


def sections_of(cases: Iterable[CaseSpec]) -> list[str]:
    needed = {section for spec in cases for section in spec.sections}
    return [section for section in _CLASSES if section in needed]


def open_drivers(target: Target, sections: Iterable[str]) -> dict[str, Driver]:
    """Drivers for those of the sections that the target has. The others are never imported."""
    wanted = [section for section in sections if section in target.sections]
    return {name: getattr(import_module(_CLASSES[name][0]), _CLASSES[name][1])(target) for name in wanted}


def slots_for(cases: Sequence[CaseSpec], drivers: Mapping[str, Driver], repeat: int = 1) -> list[Slot]:
    variants = {name: driver.variants() for name, driver in drivers.items()}
    return [
        Slot(spec, variant or None, round_)
        for round_ in range(1, repeat + 1)
        for spec in cases
        for variant in [name for section in spec.sections for name in variants.get(section, [])] or [""]
    ]


def probe(cases: Sequence[CaseSpec], drivers: Mapping[str, Driver]) -> Findings:
    def one(section: str) -> Findings:
        mine = [spec for spec in cases if section in spec.sections]
        needs = dict.fromkeys(need for spec in mine for need in spec.needs if need.section == section)
        if section not in drivers:
            evidence, remedy = f"The target has no {section} section", "Add one; see docs/target.md."
            return Findings([absent(need, evidence, remedy, Missing.NOT_CONFIGURED) for need in needs])
        try:
            return drivers[section].probe(mine)
        except UsageError:
            raise
        except Exception as error:
            return Findings([unknown(need, str(error) or repr(error)) for need in needs])

    total = Findings()
    with ThreadPoolExecutor() as pool:
        for part in pool.map(one, sections_of(cases)):
            total.capabilities += part.capabilities
            total.warnings += part.warnings
            total.identity |= part.identity
            total.versions |= part.versions
            total.obstacles |= part.obstacles
            total.facts |= part.facts
            total.capacity = max(total.capacity or 0, part.capacity or 0) or None
    return total
