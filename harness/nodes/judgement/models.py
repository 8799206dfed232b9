"""Accelerators that we know by name, with their makers' published peaks and what sound ones achieve."""

import re
from dataclasses import dataclass

_SHARE_OF_PEAK_COPIED = 0.75
_RESERVED = 0.1  # of a device's memory, by its driver and ECC
# Drivers do not say `SXM` of every board that is sold so.
_SXM = re.compile(r"SXM|\b(H100 .*HBM|H800$|H200$|H20$|G?B[23]00$)")
_NAMELESS = re.compile(r"AMD Radeon Graphics|0x\w+|")
_SIZE = re.compile(r"(\d{1,4})gb")
_PRODUCT = re.compile(r"[a-z]{1,2}\d+[a-z]*|\d{4}|\d+gb|sxm\d?|[hd]gx|pcie|nvl\d*|oam")
_SAYS_NOTHING = re.compile(r"nvidia|amd|tesla|instinct|geforce|tensor|core|gpus?|hbm\w*|\d+x")


@dataclass(frozen=True)
class AcceleratorModel:
    pattern: str  # matches the name that the driver gives
    memory_gb: float
    matmul_tflops: float  # dense BF16
    achieved: float  # the share of that which a sound device reaches
    memory_gb_s: float


_KNOWN = [
    AcceleratorModel(r"A100-SXM4-80GB", 80, 312, 0.87, 2039),
    AcceleratorModel(r"A100-SXM4-40GB", 40, 312, 0.87, 1555),
    AcceleratorModel(r"A100 80GB PCIe", 80, 312, 0.81, 1935),
    AcceleratorModel(r"H100 80GB HBM3", 80, 989, 0.8, 3350),
    AcceleratorModel(r"H100 PCIe", 80, 756, 0.6, 2000),
    AcceleratorModel(r"H200", 141, 989, 0.8, 4800),
    AcceleratorModel(r"B200", 180, 2250, 0.78, 8000),
    AcceleratorModel(r"L4", 24, 121, 0.5, 300),
    AcceleratorModel(r"L40S", 48, 362, 0.6, 864),
    AcceleratorModel(r"MI300X( OAM| VF|\])?", 192, 1307, 0.51, 5300),
]


def model_of(device: str) -> AcceleratorModel | None:
    """A name with more after it, such as a MIG slice's or the H200 NVL's, is another product."""
    return next((model for model in _KNOWN if re.search(rf"\b{model.pattern}$", device)), None)


def peak_of(device: str, figure: str) -> float | None:
    return getattr(model_of(device), figure, None)


def has_memory(memory_bytes: float, sold_gb: float) -> bool:
    return memory_bytes / 1e9 >= sold_gb * (1 - _RESERVED)


def achieved_by(device: str, memory_bytes: float, figure: str) -> float | None:
    """What a sound one reaches."""
    model = model_of(device)
    if not model or is_partition(device, memory_bytes):
        return None
    shares = {"matmul_tflops": model.achieved, "memory_gb_s": _SHARE_OF_PEAK_COPIED}
    return float(getattr(model, figure) * shares[figure])


def is_sxm(device: str) -> bool:
    return bool(_SXM.search(device))


def is_named(device: str | None) -> bool:
    """Where AMD's table of ids is older than the device, the name says nothing."""
    return not _NAMELESS.fullmatch(device or "")


def _words(text: str) -> set[str]:
    return set(re.findall(r"[a-z0-9]+", re.sub(r"(?<=\d) ?g(i?b)?\b", "gb", text.casefold())))


def _sold_as(device: str) -> str:
    if re.search(r"\bGB\d00\b", device):
        return "NVL4 NVL36 NVL72 Superchip"
    if is_sxm(device):
        generation = "SXM6" if re.search(r"\bB\d00", device) else "SXM5" if "SXM" not in device else ""
        return f"SXM HGX DGX {generation}"
    return "OAM" if re.search(r"\bMI\d+X", device) else "" if "NVL" in device else "PCIe"


def unmet_words(device: str, ordered: str, memory_bytes: float | None = None) -> set[str]:
    """By whole words, so that an A100 is no A10. A size that the name lacks is held to the device's memory."""
    has = _words(f"{device} {_sold_as(device)}")
    unmet = {word for word in _words(ordered) - has if not _SAYS_NOTHING.fullmatch(word)}
    if any(map(_SIZE.fullmatch, has)):
        return unmet
    sizes = {word: int(size[1]) for word in unmet if (size := _SIZE.fullmatch(word))}
    return unmet - {word for word, gb in sizes.items() if not memory_bytes or has_memory(memory_bytes, gb)}


def names_a_product(word: str) -> bool:
    """Any other word of an order may be a slip, or a seller's own."""
    return bool(_PRODUCT.fullmatch(word))


def is_partition(device: str, memory_bytes: float) -> bool:
    """AMD's have their whole device's name, and a share of its memory."""
    model = model_of(device)
    return bool(model and "MI" in device and not has_memory(memory_bytes, model.memory_gb))
