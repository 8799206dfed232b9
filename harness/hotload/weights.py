"""The target's two checkpoints, each with the answer that gives it away."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from harness.core.errors import Inconclusive, Missing, Skip, UsageError
from harness.core.target.hotload import HotloadSection, NamedCheckpoint
from harness.hotload.snapshots.checkpoint import CONFIG, Checkpoint, inspect, read_json, require_same_layout

TINY = "mlconform_tiny"  # in the config of a model whose answers the harness works out


@dataclass(frozen=True)
class Weights:
    """One of the target's two checkpoints, with the beginning of its greedy answer to `hotload.prompt`."""

    label: str
    path: Path
    answer: str

    @cached_property
    def checkpoint(self) -> Checkpoint:
        return inspect(self.path)

    def gave(self, text: str) -> bool:
        """Whether an answer is that of these weights."""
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
    for key, (named, _) in pair.items():
        if named.answer is None and read_json(named.path / CONFIG).get(TINY) is not True:
            remedy = f"Set hotload.checkpoints.{key}.answer to its greedy answer to hotload.prompt."
            raise Skip(Missing.NOT_CONFIGURED, f"The answer of {named.path} is not known", remedy)
    return pair


def read_pair(settings: HotloadSection) -> tuple[Weights, Weights]:
    from harness.hotload.samples.tiny_gpt2 import greedy_answer  # loads numpy

    a, b = (
        Weights(
            key.upper(),
            named.path,
            named.answer or greedy_answer(checkpoint, settings.prompt, settings.max_tokens).strip(),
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
