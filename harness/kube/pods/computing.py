"""Judges what the payloads of C1, C3 and C20 say of their work on a device, in a pod or on a bare machine."""

from collections.abc import Sequence
from typing import Any

from harness.core import Failure, expect

_CUDA_TOLERANCE = 1e-4


def expect_one_device(seen: Any) -> None:
    expect(f"The number of devices ({seen.why or 'by the driver'})", seen.count, 1)


def expect_squares(seen: Any, numbers: Sequence[int]) -> None:
    expect(f"The kernel's result ({seen.why or seen.name})", seen.squares, [n * n for n in numbers])


def expect_one_sum(ranks: Sequence[Any]) -> None:
    world = len(ranks)
    places = sorted((rank.rank, rank.world) for rank in ranks)
    expect("Each rank and its world", places, [(rank, world) for rank in range(world)])
    expect("Each rank's sum", [rank.total for rank in ranks], [sum(rank.number for rank in ranks)] * world)


def expect_restored(resumed: Any, saved: int) -> None:
    expect("The step that it resumed from", resumed.step, saved)
    expect("The optimizer's step", resumed.optimizer_step, saved)
    expect("The scheduler's step", resumed.scheduler_step, saved)


def expect_uninterrupted(finished: Any, device: str, *, has_device: bool) -> None:
    # CUDA's kernels add in no fixed order, so only a CPU gives the same bits twice.
    tolerance = _CUDA_TOLERANCE if device == "cuda" else 0
    if not finished.difference <= tolerance:
        raise Failure(
            f"Its weights differ by {finished.difference} from those of a run that never stopped",
            expected=f"at most {tolerance}",
            observed=finished.difference,
        )
    if has_device:
        expect("The device that torch used", device, "cuda")
