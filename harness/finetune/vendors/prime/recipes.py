"""The configs that the API cases dispatch, made from the target's own."""

from pathlib import Path
from typing import Any

from harness.core import UsageError
from harness.core.paths import FIXTURES
from harness.core.support.nested import dig, merged
from harness.core.target.finetune import FinetuneSection
from harness.core.user_values import vouch_for
from harness.finetune.training_config import Recipes
from harness.finetune.user_files.toml_file import TomlFile
from harness.finetune.vendors.prime.config import PrimeConfig, is_full_finetune, read_config

SAMPLES = FIXTURES / "finetune"
_SHORT_RUN_STEPS = 2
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


def _read_full(path: Path, section: FinetuneSection) -> PrimeConfig:
    """Output on a volume outlasts the run. Only supervised fine-tuning needs one, for its data."""
    config = _read(path, full=True)
    return config if section.may_write_volume or config.supervised else config.without_volume()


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
        # Our own files hold no secret, and an error about one of their values must stay readable.
        vouch_for([TomlFile(file).data for file in SAMPLES.glob("*.toml")])
        self.short = short = _read_full(section.full_config or SAMPLES / "full.toml", section)
        self.saving = short if short.saves or short.outlasting_store else short.changed(ckpt={})
        # The service has no expiry, so a run that nobody deletes bills until its last step.
        self.long = long = short.lasting(section.live_steps)
        least = min(short, long, key=lambda config: config.max_steps or 0)
        self.crashing = (
            _read_full(section.crash_config, section) if section.crash_config else _with_no_such_task(least)
        )
        self.lora = _read(section.lora_config or SAMPLES / "lora.toml", full=False).lasting(
            section.live_steps
        )
        self.unknown_keys = TomlFile(SAMPLES / "unknown-keys.toml").data
        if "inference" not in short.settings:  # The table alone would start an inference server.
            del self.unknown_keys["inference"]
        self.unusual = (long if section.backing_cluster else least).changed(**self.unknown_keys)
