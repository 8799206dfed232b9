"""The driver for each section of a target, and probing them all at once."""

import multiprocessing
import sys
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import replace
from importlib import import_module

from harness.core.capabilities import absent, unknown
from harness.core.catalog import CaseSpec, needs_of
from harness.core.driver import Driver, Findings
from harness.core.errors import Missing, UsageError
from harness.core.secrets import redact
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


def look(target: Target, cases: Sequence[CaseSpec]) -> tuple[Findings, list[Slot]]:
    """Probe for a reader who will run nothing, and so needs no driver afterwards.

    Most of the time goes on importing each side's client, so the cluster gets a process of its own.
    """
    on_cluster = [spec for spec in cases if spec.sections == {"cluster"}]
    hosted = [spec for spec in cases if spec not in on_cluster]
    if not (on_cluster and hosted and sys.platform == "linux"):
        return _look(target, cases)
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        apart = pool.submit(_look, target, on_cluster)
        found, slots = _look(target, hosted)
        return _together([apart.result()[0], found]), apart.result()[1] + slots


def _look(target: Target, cases: Sequence[CaseSpec]) -> tuple[Findings, list[Slot]]:
    drivers = open_drivers(target, sections_of(cases))
    found = probe(cases, drivers)
    # Only this process knows the secrets that its drivers read.
    found.capabilities = [replace(one, evidence=redact(one.evidence)) for one in found.capabilities]
    return found, slots_for(cases, drivers)


def _together(parts: Iterable[Findings]) -> Findings:
    total = Findings()
    for part in parts:
        total.capabilities += part.capabilities
        total.warnings += part.warnings
        total.identity |= part.identity
        total.versions |= part.versions
        total.obstacles |= part.obstacles
        total.facts |= part.facts
        # The smallest binds: it may be a quota on workers that bill.
        total.capacity = min(filter(None, (total.capacity, part.capacity)), default=None)
    return total
