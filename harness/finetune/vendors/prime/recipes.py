"""The configs that the API cases dispatch, made from the target's own."""

from pathlib import Path
from typing import Any

from harness.core.errors import UsageError
from harness.core.paths import FIXTURES
from harness.core.support.nested import dig, merged
from harness.core.target.finetune import FinetuneSection
from harness.finetune.training_config import Recipes
from harness.finetune.user_files.toml_file import TomlFile
from harness.finetune.vendors.prime.config import PrimeConfig, is_full_finetune, read_config

SAMPLES = FIXTURES / "finetune"
_SHORT_RUN_STEPS = 2
# Enough that the run is still live when its case deletes it, and an end to one that nobody deletes.
_LONG_RUN_STEPS = 1000
_NO_SUCH_TASK = "mlconform-no-such-task"


def _read(path: Path, *, full: bool) -> PrimeConfig:
    file = TomlFile(path)
    if is_full_finetune(file.data) != full:
        fix = (
            "Name its model in a [model] table"
            if full
            else 'Write model = "NAME", and no `type` or [deployment]'
        )
        raise UsageError(f"{path}:1: is not a {'full fine-tune' if full else 'LoRA run'}. {fix}.")
    for key in file.data:
        if key.lower().startswith("cluster"):
            raise file.refuse((key,), "the cases prove that the service picks the cluster. Remove it.")
    config = read_config(file)
    return config.lasting(_SHORT_RUN_STEPS) if config.max_steps is None else config


def _with_no_such_task(config: PrimeConfig) -> PrimeConfig:
    """In the config's own shape, since the schema follows the run's image."""
    if config.supervised:
        return config.changed(data={"name": _NO_SUCH_TASK})
    for older in (("train", "env"), ("env",)):
        if dig(config.settings, "orchestrator", *older):
            patch: dict[str, Any] = {"env": [{"id": _NO_SUCH_TASK}]}
            return config.changed(orchestrator={"train": patch} if "train" in older else patch)
    source = dig(config.settings, "orchestrator", "train", "source", 0, default={"name": _NO_SUCH_TASK})
    # The settings of the real task would be refused as those of an unknown one.
    source = merged(merged(source, {"env": {"taskset": None}}), {"env": {"taskset": {"id": _NO_SUCH_TASK}}})
    return config.changed(orchestrator={"train": {"source": [source]}})


class PrimeRecipes(Recipes):
    def __init__(self, section: FinetuneSection) -> None:
        super().__init__(section)
        self.short = short = _read(section.full_config or SAMPLES / "full.toml", full=True)
        self.saving = short if short.saves or short.outlasting_store else short.changed(ckpt={})
        self.long = long = short.lasting(_LONG_RUN_STEPS)
        self.crashing = (
            _read(section.crash_config, full=True) if section.crash_config else _with_no_such_task(long)
        )
        self.lora = _read(section.lora_config or SAMPLES / "lora.toml", full=False).lasting(_LONG_RUN_STEPS)
        self.unknown_keys = TomlFile(SAMPLES / "unknown-keys.toml").data
        if "inference" not in short.settings:  # The table alone would start an inference server.
            del self.unknown_keys["inference"]
        self.unusual = long.changed(**self.unknown_keys)
