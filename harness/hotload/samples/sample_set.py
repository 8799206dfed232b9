"""One folder with everything that a test of hot-loading needs."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from harness.hotload.samples import pair
from harness.hotload.samples.gguf_files import GgufFiles
from harness.hotload.samples.llama import Llama
from harness.hotload.samples.tiny_llama import write_tiny_llama


@dataclass(frozen=True)
class SampleSet:
    """`folder` holds `a`, `b`, `lora-a` and `lora-b`, each as a folder and, with `has_gguf`, as a .gguf file."""

    folder: Path
    base: Path
    prompt: str
    answers: dict[str, str]  # of `a` and `b`, whole or as adapters
    has_gguf: bool

    @property
    def served(self) -> Path:
        """Shared with the server. It holds the base model as `base.gguf`."""
        return self.folder / "served"


def write_samples(folder: Path, source: Path | None, prompt: str, say: Callable[[str], None]) -> SampleSet:
    """Fills an empty folder from the model in `source`, or from nothing."""
    model = Llama(source or write_tiny_llama(folder / "base"))
    spelling = pair.spelling_of(source) if source else pair.BYTES
    as_gguf = GgufFiles(model)
    say("Looking for two changes that answer differently")
    tunings = dict(zip("ab", pair.find_pair(model, spelling, prompt, say), strict=True))
    answers = {name: tuning.answer for name, tuning in tunings.items()}
    samples = SampleSet(folder, model.checkpoint.folder, prompt, answers, as_gguf.possible)
    samples.served.mkdir()
    for name, tuning in tunings.items():
        say(f"Writing {name.upper()}, which answers {tuning.answer!r}")
        pair.write_whole(model, tuning.adapter, folder / name)
        pair.write_adapter(tuning.adapter, folder / f"lora-{name}")
        if as_gguf.possible:
            as_gguf.write_model(tuning.adapter, folder / f"{name}.gguf")
            as_gguf.write_adapter(tuning.adapter, folder / f"lora-{name}.gguf")
    if as_gguf.possible:
        as_gguf.write_model({}, samples.served / "base.gguf")
    return samples
