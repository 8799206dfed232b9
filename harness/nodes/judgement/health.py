"""Which of a device's readings are bad. A reading that the tool did not give is unknown, never healthy."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from harness.core.hardware import Advice
from harness.nodes.judgement.models import is_sxm

Sample = Mapping[str, Any]  # what the tool said of a node at one time
Readings = Mapping[str, Any]  # of one device in a sample
Found = Iterator[tuple[str, Advice]]
Aspect = Literal["presence", "memory", "remaps", "repairs", "slowdowns", "links", "fabric"]
UNDER_LOAD = "under load"
_MOST_LIFETIME_SRAM_ERRORS = 4
# These halve the clocks, or worse. The others are the driver's gentle cap, which sound devices meet at times.
_HARD_SLOWDOWNS = ("hw_", "prochot")


@dataclass(frozen=True)
class Problem:
    words: str
    advice: Advice


@dataclass(frozen=True)
class LinkNorms:
    ordered_width: int | None = None
    usual: Mapping[str, int] = field(default_factory=dict)  # `width` and `nvlinks`, among the node's peers


@dataclass(frozen=True)
class Device:
    now: Readings
    history: Sequence[Readings]  # its own, up to now
    neighbours: Sequence[Readings]  # the node's devices now, itself among them
    width: int | None
    norms: LinkNorms

    def __getitem__(self, key: str) -> Any:
        return self.now.get(key)


@dataclass(frozen=True)
class HealthRule:
    title: str
    needs: str | None  # the reading without which it is not checked
    problems: Callable[[Device], Found]


def _presence(device: Device) -> Found:
    if device["lost"]:
        yield "the GPU is lost", "return"


def _memory(device: Device) -> Found:
    if device["uncorrected"]:
        yield f"{device['uncorrected']} uncorrectable memory errors since the driver loaded", "return"
    if device["deferred"]:
        yield f"{device['deferred']} deferred uncorrectable errors since the driver loaded", "return"
    if (device["lifetime_sram"] or 0) > _MOST_LIFETIME_SRAM_ERRORS:
        yield f"{device['lifetime_sram']} uncorrectable SRAM errors in its life", "return"
    if device["sram_threshold"]:
        yield "its SRAM errors exceed NVIDIA's threshold for a return", "return"
    if device["unrepairable"]:
        yield "some of its memory cannot be repaired", "return"
    if device["ecc_on"] is False:
        yield "ECC is off, which `nvidia-smi -e 1` and a reboot change", "change a setting"


def _remaps(device: Device) -> Found:
    if device["remap_failed"]:
        yield "a row remap has failed", "return"
    if device["remap_pending"]:
        yield "a row remap is pending, which takes a reset", "retest"


def _repairs(device: Device) -> Found:
    yield from ((words, "retest") for words, needed in (device["repairs"] or {}).items() if needed)


def _slowdowns(device: Device) -> Found:
    # A counter holds all the time since the driver loaded, so only its growth is of this load.
    first = device.history[0].get("time_slowed") or {}
    grown = [name for name, time in (device["time_slowed"] or {}).items() if time > first.get(name, time)]
    for name in [*(name for name, on in (device["slowdowns"] or {}).items() if on), *grown]:
        advice: Advice = "return" if name.startswith(_HARD_SLOWDOWNS) else "retest"
        yield f"its clocks are held down by {name}", advice


def _links(device: Device) -> Found:
    # Sound cloud boards have 8 lanes of 16, so the slot's own maximum is no yardstick.
    ordered, usual = device.norms.ordered_width, device.norms.usual
    if device.width and ordered and device.width < ordered:
        yield f"its PCIe link has {device.width} lanes, and {ordered} were ordered", "return"
    elif device.width and not ordered and device.width < usual.get("width", 0):
        yield f"its PCIe link has {device.width} lanes, and its peers have {usual['width']}", "retest"
    if (up := device["nvlinks"]) is None:
        return
    before = max(one.get("nvlinks") or 0 for one in device.history)
    most = max(usual.get("nvlinks", 0), *(one.get("nvlinks") or 0 for one in device.neighbours))
    # On a PCIe board a bridge is an option, and MIG switches the links off.
    needs_links = is_sxm(device["name"] or "") and len(device.neighbours) > 1 and not device["mig"]
    if up < before:
        yield f"its NVLinks fell from {before} to {up}", "return"
    elif up < most and (up or needs_links):
        yield f"it has {up} NVLinks up, and its peers have {most}", "return"
    elif needs_links and not up:
        yield "all its NVLinks are down, as they are when Fabric Manager is", "retest"


def _fabric(device: Device) -> Found:
    if seen := device["fabric"]:
        words = ", ".join(f"{key} is {value}" for key, value in seen.items())
        yield f"its fabric's {words}", "retest" if seen.keys() & {"state", "status"} else "check the link"


RULES: dict[Aspect, HealthRule] = {
    "presence": HealthRule("That every device answers", None, _presence),
    "memory": HealthRule("Uncorrectable memory errors", "uncorrected", _memory),
    "remaps": HealthRule("Row remaps", "remap_pending", _remaps),
    "repairs": HealthRule("Pending resets and repairs", "repairs", _repairs),
    "slowdowns": HealthRule("Hardware slowdowns", "slowdowns", _slowdowns),
    "links": HealthRule("The width of links", "width", _links),
    "fabric": HealthRule("The health of the fabric", "fabric", _fabric),
}


def _key(index: int, device: Readings) -> str:
    """A device keeps it when another drops out of the list."""
    return str(device.get("uuid") or device.get("serial") or index)


def widths(samples: Sequence[Sample]) -> dict[str, int]:
    """Each device's most lanes under load, since an idle link may narrow to save power."""
    listing = [sample for sample in samples if sample["devices"]]
    found: dict[str, int] = {}
    for sample in [one for one in listing if one["when"] == UNDER_LOAD] or listing:
        for index, device in enumerate(sample["devices"]):
            if device.get("width"):
                key = _key(index, device)
                found[key] = max(device["width"], found.get(key, 0))
    return found


def _of_the_tool(sample: Sample, most_devices: int) -> Found:
    if sample.get("fault"):
        yield sample["fault"], "return" if sample.get("certain") else "retest"
    elif 0 < len(sample["devices"]) < most_devices:
        yield f"{sample['tool']} lists {len(sample['devices'])} devices of {most_devices}", "return"


def examine(aspect: Aspect, samples: Sequence[Sample], norms: LinkNorms) -> tuple[list[Problem], str | None]:
    """What is wrong, each with when it was first seen, and why a reading is missing, if one is."""
    problems: dict[str, Problem] = {}
    histories: dict[str, list[Readings]] = {}
    rule, unknown, lanes = RULES[aspect], None, widths(samples)
    for sample in samples:
        found = list(_of_the_tool(sample, len(samples[0]["devices"]))) if aspect == "presence" else []
        if not sample["devices"]:
            unknown = sample.get("why") or f"{sample['tool']} lists no device"
        for index, now in enumerate(sample["devices"]):
            history = histories.setdefault(key := _key(index, now), [])
            history.append(now)
            device = Device(now, history, sample["devices"], lanes.get(key), norms)
            name = f"device {index} ({identity_of(now)})"
            found += [(f"{name}: {words}", advice) for words, advice in rule.problems(device)]
            if rule.needs and now.get(rule.needs) is None:
                unknown = f"{sample['tool']} does not give it for {now['name']}"
        for words, advice in found:
            problems.setdefault(words, Problem(f"{words} ({sample['when']})", advice))
    return list(problems.values()), unknown


def identity_of(device: Readings) -> str:
    """What a vendor asks for in a return."""
    return str(device.get("serial") or device.get("uuid") or "?")
