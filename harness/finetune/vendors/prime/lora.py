"""A shared LoRA run's TOML, and the request that `prime` 0.6.14 to 0.12.0 make of it."""

from typing import Any

from harness.core.support.documents import nearest
from harness.finetune.user_files.toml_file import TomlFile

DEFAULTS = {"rollouts_per_example": 8, "max_steps": 100, "batch_size": 128}
_AS_THEY_ARE = (
    *DEFAULTS,
    *("loss", "learning_rate", "lora_alpha", "max_inflight_rollouts", "oversampling_factor", "checkpoint_id"),
    *("val", "buffer", "checkpoints", "adapters", "run_config", "pre_batch_filters", "post_batch_filters"),
)
# The keys of these tables travel at the top of the request.
_FLATTENED = {
    "sampling": (
        "max_tokens",
        "temperature",
        "temp_scheduler",
        "extra_body",
        "enable_thinking",
        "reasoning_effort",
    ),
    "infrastructure": ("compute_size",),
}
_TABLES = (*_FLATTENED, "eval", "teacher", "wandb")
# A run that exists only to be deleted has no business on the user's tailnet.
_NOT_SENT = ("name", "env_file", "env_files", "tailscale", "trajectory_strategy", "trajectoryStrategy")
_KEYS = ("model", "env", *_AS_THEY_ARE, *_TABLES, *_NOT_SENT)


def check_lora(file: TomlFile) -> None:
    if not isinstance(file.data.get("model"), str):
        hint = "A full fine-tune has a [model] table instead."
        raise file.refuse(("model",), f"must be a model's name in a LoRA run. {hint}")
    for key, value in file.data.items():
        if key not in _KEYS:
            raise file.refuse((key,), f"is not a LoRA setting. {nearest(key, _KEYS)}")
        if key in _TABLES and not isinstance(value, dict):
            raise file.refuse((key,), f"must be a table. Write [{key}].")
    for table, known in _FLATTENED.items():
        for key in file.data.get(table, {}):
            if key not in known:
                raise file.refuse((table, key), f"is not a LoRA setting. {nearest(key, known)}")
    for place, parent in ((("env",), file.data), (("eval", "env"), file.data.get("eval", {}))):
        listed = parent.get("env", [])
        if not (isinstance(listed, list) and all(isinstance(item, dict) for item in listed)):
            raise file.refuse(place, f"must be a list of tables. Write [[{'.'.join(place)}]].")


def _environment(table: dict[str, Any]) -> dict[str, Any]:
    """`owner/name@version` travels as two fields."""
    name, at, version = str(table.get("id", "")).rpartition("@")
    return ({"version": version} if at and version else {}) | table | ({"id": name} if at else {})


def lora_request(settings: dict[str, Any], secrets: dict[str, str]) -> dict[str, Any]:
    body: dict[str, Any] = DEFAULTS | {key: settings[key] for key in _AS_THEY_ARE if key in settings}
    for table in _FLATTENED:
        body |= settings.get(table, {})
    body["model"] = {"name": settings["model"]}
    body["environments"] = list(map(_environment, settings.get("env", [])))
    body["secrets"] = [{"key": key, "value": value} for key, value in sorted(secrets.items())]
    if wandb := settings.get("wandb"):
        body["monitoring"] = {"wandb": wandb}
    if teacher := settings.get("teacher"):
        body["teacher"] = teacher | {"model": {"name": teacher.get("model")}}
    evaluation = dict(settings.get("eval", {}))
    if environments := evaluation.pop("env", None):
        body["eval"] = evaluation | {"environments": list(map(_environment, environments))}
    return {key: value for key, value in body.items() if value != {}}
