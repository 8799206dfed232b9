"""Holds what a job says of its training and its GPU against what was asked and advertised."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from harness.core import Failure, Inconclusive, expect
from harness.provider.interface.contract import GpuClass, NamesCards
from harness.provider.jobs import GpuJob, Jobs

# The driver's figure is less what ECC and the firmware keep, and vendors count gigabytes both ways.
_LEAST_BYTES_A_GB = 0.9e9
_EDITIONS = {"TI", "SUPER", "D", "LAPTOP", "ADA", "PRO", "NVL"}
_MODEL = re.compile(r"(?<![A-Z0-9])([A-Z]{0,2}\d+)(?!\d|GB\b)([A-Z]*)")


@dataclass(frozen=True)
class SeenDevice:
    """What the job found. `why` is the driver's word on what is missing."""

    count: int
    why: str = ""
    name: str = ""
    memory_bytes: int = 0
    squares: list[int] = field(default_factory=list)
    unusable: bool = False  # for a reason that may be the image's


def check_learnt(result: Mapping[str, Any], lesson: str) -> None:
    first, last = result["first_loss"], result["last_loss"]
    if not last < first / 10:
        message = f"The loss went from {first:.4f} to {last:.4f}"
        raise Failure(message, expected=f"less than {first / 10:.4f}", observed=f"{last:.4f}")
    expect("The trained model's answer", result["answer"], lesson)


def check_computed(device: SeenDevice, numbers: Sequence[int]) -> None:
    if device.unusable:
        raise Inconclusive(
            f"The job could not use the machine's AMD GPU: {device.why}. "
            "Set the provider's `image` to one with PyTorch for ROCm.",
            code="unusable",
        )
    if not device.count:
        raise Failure(f"The machine has no usable GPU: {device.why}")
    expect(f"The kernel's result ({device.why or device.name})", device.squares, [n * n for n in numbers])


@dataclass(frozen=True)
class CardModel:
    """A card, however it is spelt: Vast's `RTX 4070S Ti` is the driver's `NVIDIA GeForce RTX 4070 Ti SUPER`."""

    number: str
    editions: frozenset[str]
    socket: str | None

    @classmethod
    def of(cls, name: str) -> "CardModel | None":
        name = name.upper().replace("_", " ")
        match = _MODEL.search(name)
        if match is None:
            return None
        suffix = {"S": "SUPER"}.get(match[2], match[2])
        editions = _EDITIONS.intersection(re.findall("[A-Z]+", name)) | ({suffix} - {""})
        # The driver names an H100 SXM by its memory alone.
        socket = "SXM" if re.search("SXM|HBM3", name) else "PCIE" if "PCIE" in name else None
        return cls(match[1], frozenset(editions), socket)

    def is_like(self, other: "CardModel | None") -> bool:
        return (
            other is not None
            and (self.number, self.editions) == (other.number, other.editions)
            and len({self.socket, other.socket} - {None}) < 2
        )


def advertised_cards(jobs: Jobs, job: GpuJob) -> list[GpuClass]:
    """Those that the job may have been given. A provider that names no cards advertises its class."""
    provider, gpu = jobs.provider, job.spec.gpu
    cards = provider.cards(job.handle, gpu) if isinstance(provider, NamesCards) else []
    return cards or [known for known in provider.gpu_classes() if known.name == gpu]


def check_card(device: SeenDevice, cards: Sequence[GpuClass], names_models: bool) -> bool:
    """Fail unless it is one of these cards, with its memory. False if only the memory could be judged."""
    comparable = names_models and device.name != "AMD Radeon Graphics"  # any that is newer than the image
    models = {card: CardModel.of(card.name) if comparable else None for card in cards}
    seen = CardModel.of(device.name)
    same = [card for card, model in models.items() if model and model.is_like(seen)]
    possible = same or [card for card, model in models.items() if model is None]
    if not possible:
        names = " or ".join(card.name for card in cards)
        raise Failure(
            f"The GPU is {device.name}, and {names} was advertised", expected=names, observed=device.name
        )
    promised, found = min(card.memory_gb for card in possible), device.memory_bytes / 2**30
    if device.memory_bytes < promised * _LEAST_BYTES_A_GB:
        message = f"The {device.name} has {found:.1f} GiB of memory, and {promised:g} GB was advertised"
        raise Failure(message, expected=promised, observed=round(found, 1))
    return bool(same)


def check_as_advertised(jobs: Jobs, job: GpuJob, device: SeenDevice) -> str | None:
    """What could not be judged, if anything."""
    cards = advertised_cards(jobs, job)
    if not cards:
        return f"The provider no longer lists {job.spec.gpu}, so neither model nor memory was compared."
    if not check_card(device, cards, isinstance(jobs.provider, NamesCards)):
        return f"{device.name} and {job.spec.gpu} do not both name a model, so only the memory was compared."
    return None
