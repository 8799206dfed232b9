"""The target's two checkpoints, each with the answer that gives it away."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from harness.core.errors import Inconclusive, Missing, Skip, UsageError
from harness.core.target.hotload import HotloadSection, NamedCheckpoint
from harness.hotload.samples import tiny_gpt2 as tiny
from harness.hotload.snapshots.checkpoint import Checkpoint, inspect, require_same_layout


@dataclass(frozen=True)
class Weights:
    label: str
    path: Path
    answer: str

    @cached_property
    def checkpoint(self) -> Checkpoint:
        return inspect(self.path)

    def gave(self, text: str) -> bool:
        return text.strip().startswith(self.answer)


def inspect_pair(settings: HotloadSection) -> dict[str, tuple[NamedCheckpoint, Checkpoint]]:
    """Reads only headers. A bad folder is a UsageError; one that is not named, or has no answer, a Skip."""
    if settings.checkpoints is None:
        raise Skip(Missing.NOT_CONFIGURED, "No checkpoints are named", "Set hotload.checkpoints.a and .b.")
    pair = {key: (named, inspect(named.path)) for key, named in settings.checkpoints}
    for key, (named, checkpoint) in pair.items():
        if checkpoint.is_delta:
            raise UsageError(
                f"{named.path}: is a delta. Name full weights in hotload.checkpoints.{key}.path."
            )
    require_same_layout(pair["a"][1], pair["b"][1])
    for key, (named, checkpoint) in pair.items():
        if named.answer is None and not tiny.is_tiny(checkpoint):
            remedy = f"Set hotload.checkpoints.{key}.answer to its greedy answer to hotload.prompt."
            raise Skip(Missing.NOT_CONFIGURED, f"The answer of {named.path} is not known", remedy)
    return pair


def read_pair(settings: HotloadSection) -> tuple[Weights, Weights]:
    a, b = (
        Weights(
            key.upper(),
            named.path,
            named.answer or tiny.greedy_answer(checkpoint, settings.prompt, settings.max_tokens).strip(),
        )
        for key, (named, checkpoint) in inspect_pair(settings).items()
    )
    return told_apart(a, b)


def told_apart(a: Weights, b: Weights) -> tuple[Weights, Weights]:
    if a.gave(b.answer) or b.gave(a.answer):
        raise Inconclusive(
            f"A and B answer alike ({a.answer!r} and {b.answer!r}), so no answer can show which one serves. "
            "Choose a hotload.prompt on which they differ.",
            code="alike",
        )
    return a, b
