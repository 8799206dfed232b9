"""Accelerators that we know by name, with their makers' published peaks."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class AcceleratorModel:
    name: str
    pattern: str  # matches the name that the driver gives
    matmul_tflops: float  # dense BF16
    memory_gb_s: float


_KNOWN = [
    AcceleratorModel("A100 SXM SXM4", r"A100-SXM4-80GB", 312, 2039),
    AcceleratorModel("A100 SXM SXM4", r"A100-SXM4-40GB", 312, 1555),
    AcceleratorModel("A100 PCIe", r"A100 80GB PCIe", 312, 1935),
    AcceleratorModel("H100 SXM SXM5", r"H100 80GB HBM3", 989, 3350),
    AcceleratorModel("H100 PCIe", r"H100 PCIe", 756, 2000),
    AcceleratorModel("H200 SXM SXM5", r"H200", 989, 4800),
    AcceleratorModel("B200 SXM SXM6", r"B200", 2250, 8000),
    AcceleratorModel("L4", r"L4", 121, 300),
    AcceleratorModel("L40S", r"L40S", 362, 864),
    AcceleratorModel("MI300X", r"MI300X( OAM| VF)?", 1307, 5300),
]


def model_of(device: str) -> AcceleratorModel | None:
    """A name with more after it, such as a MIG slice's or the H200 NVL's, is another product."""
    return next((model for model in _KNOWN if re.search(rf"\b{model.pattern}$", device)), None)


def peak_of(device: str, figure: str) -> float | None:
    return getattr(model_of(device), figure, None)


def _words(text: str) -> set[str]:
    return set(re.findall(r"[a-z0-9]+", text.casefold()))


def is_model(device: str, ordered: str) -> bool:
    """By whole words, so that an A100 is no A10. Drivers do not say `SXM` of every card that is sold so."""
    known = model_of(device)
    return _words(ordered) <= _words(f"{device} {known.name if known else ''}")
