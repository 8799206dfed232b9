"""The configs that the API cases dispatch, made from the target's own."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.core.errors import UsageError
from harness.core.nested import merged
from harness.core.paths import FIXTURES
from harness.core.target.finetune import FinetuneSection
from harness.finetune.config import Config, is_full_finetune, read_config
from harness.finetune.leaks import marker
from harness.finetune.toml_file import TomlFile

SAMPLES = FIXTURES / "finetune"
# Enough that the run is still live when its case deletes it, and an end to one that nobody deletes.
_LONG_RUN_STEPS = 1000


def _read(path: Path, *, full: bool) -> Config:
    file = TomlFile(path)
    if is_full_finetune(file.data) != full:
        fix = 'Add type = "full_finetune" at the top' if full else "Remove `type` and [deployment]"
        raise UsageError(f"{path}:1: is not a {'full fine-tune' if full else 'LoRA run'}. {fix}.")
    for key in file.data:
        if key.lower().startswith("cluster"):
            raise file.refuse((key,), "the cases prove that the service picks the cluster. Remove it.")
    return read_config(file)


class Recipes:
    """Building this reads every file that the section names, so a broken one stops the run at its start."""

    def __init__(self, section: FinetuneSection) -> None:
        self.short = _read(section.full_config or SAMPLES / "full.toml", full=True)
        self.long = self.short.changed(max_steps=_LONG_RUN_STEPS)
        lora = _read(section.lora_config or SAMPLES / "lora.toml", full=False)
        self.lora = lora.changed(max_steps=_LONG_RUN_STEPS)
        self.unknown_keys = TomlFile(SAMPLES / "unknown-keys.toml").data
        self.unusual = self._long_with(self.unknown_keys)
        self.crashing = (
            _read(section.crash_config, full=True)
            if section.crash_config
            else self._long_with({"orchestrator": {"env": [{"id": "mlconform-no-such-environment"}]}})
        )
        self._section = section

    def with_secrets(self) -> Config:
        """The short run, with a made-up Hugging Face token unless its env files give a real one."""
        return replace(self.short, secrets={"HF_TOKEN": marker()} | self.short.secrets)

    def of_case(self, case_id: str) -> list[tuple[Config, str | None]]:
        """What a case of the catalog dispatches, each with its team."""
        team, cordoned = self._section.team, self._section.cordoned_team
        plans: dict[str, Callable[[], list[tuple[Config, str | None]]]] = {
            "C40": lambda: [(self.long, team)],
            "C41": lambda: [(self.short, team), (self.crashing, team)],
            "C42": lambda: [(self.unusual, team)],
            "C43": lambda: [(self.lora, team)],
            "C44": lambda: [(self.with_secrets(), team), *([(self.short, cordoned)] if cordoned else [])],
        }
        return plans.get(case_id, list)()

    def _long_with(self, settings: dict[str, Any]) -> Config:
        return replace(self.long, settings=merged(self.long.settings, settings))
