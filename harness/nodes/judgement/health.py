"""Which of a device's readings are bad. A reading that the tool did not give is unknown, never healthy."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

Readings = Mapping[str, Any]  # of one device at one time
_MOST_LIFETIME_SRAM_ERRORS = 4


@dataclass(frozen=True)
class HealthRule:
    title: str
    needs: Sequence[str]
    problems: Callable[[Readings], Iterator[str]]


def _memory(device: Readings) -> Iterator[str]:
    if device.get("ecc_on") is False:
        yield "ECC is off"
    if device.get("uncorrected"):
        yield f"{device['uncorrected']} uncorrectable memory errors since the driver loaded"
    if (device.get("lifetime_sram") or 0) > _MOST_LIFETIME_SRAM_ERRORS:
        yield f"{device['lifetime_sram']} uncorrectable SRAM errors in its life"


def _remaps(device: Readings) -> Iterator[str]:
    if device.get("remap_failed"):
        yield "a row remap has failed"
    if device.get("remap_pending"):
        yield "a row remap is pending, which takes a reset"


def _slowdowns(device: Readings) -> Iterator[str]:
    if device.get("slowdowns"):
        yield f"its clocks are held down by {', '.join(device['slowdowns'])}"


def _links(device: Readings) -> Iterator[str]:
    if device.get("width") and device["width"] < (device.get("most_width") or 0):
        yield f"its PCIe link has {device['width']} lanes of {device['most_width']}"
    if device.get("nvlinks") is not None and device["nvlinks"] < device["most_nvlinks"]:
        yield f"it has {device['nvlinks']} NVLinks up, and its neighbours {device['most_nvlinks']}"


MEMORY = HealthRule("Uncorrectable memory errors", ["uncorrected"], _memory)
REMAPS = HealthRule("Row remaps", ["remap_pending"], _remaps)
SLOWDOWNS = HealthRule("Hardware slowdowns", ["slowdowns"], _slowdowns)
LINKS = HealthRule("The width of links", ["width", "most_width"], _links)


def examine(
    rule: HealthRule, samples: Sequence[Mapping[str, Any]], ordered_width: int | None = None
) -> tuple[list[str], str | None]:
    """What is wrong, each with when it was first seen, and why a reading is missing, if one is."""
    problems: dict[str, str] = {}
    unknown = None
    for sample in samples:
        if not sample["devices"]:
            unknown = sample.get("why") or f"{sample['tool']} lists no device"
        known = {"most_nvlinks": max((one.get("nvlinks") or 0 for one in sample["devices"]), default=0)}
        for index, given in enumerate(sample["devices"]):
            device = given | known | ({"most_width": ordered_width} if ordered_width else {})
            for problem in rule.problems(device):
                problems.setdefault(f"device {index} ({identity_of(device)}): {problem}", sample["when"])
            if any(device.get(key) is None for key in rule.needs):
                unknown = f"{sample['tool']} does not give it for {device['name']}"
    return [f"{problem} ({when})" for problem, when in problems.items()], unknown


def identity_of(device: Readings) -> str:
    """What a vendor asks for in a return."""
    return next(
        (str(device[key]) for key in ("serial", "uuid") if device.get(key) not in (None, "", "N/A")), "?"
    )
