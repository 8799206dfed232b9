"""A training TOML: which route it takes, and the request that it becomes."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from harness.core.documents import nearest
from harness.finetune.env_files import read_env_file
from harness.finetune.toml_file import TomlFile

HOSTED_ROUTE = "/training/runs"
LORA_ROUTE = "/rft/runs"
SECRET_FIELDS = {"HF_TOKEN": "hfToken", "WANDB_API_KEY": "wandbApiKey"}

_ENV_KEYS = ("env_file", "env_files")  # in the order of loading, so the plural wins
_GPU_KEYS = ("num_train_gpus", "num_infer_gpus")
_NODE_KEYS = ("num_train_nodes", "num_infer_nodes")
_LORA_DEFAULTS = {"rollouts_per_example": 8, "max_steps": 100, "batch_size": 128}
_LORA_KEYS = (
    "name",
    "model",
    "env",
    *_LORA_DEFAULTS,
    "learning_rate",
    "lora_alpha",
    "run_config",
    *_ENV_KEYS,
)


def is_full_finetune(settings: dict[str, Any]) -> bool:
    deployment = settings.get("deployment")
    sized = isinstance(deployment, dict) and (
        deployment.get("type") in ("single_node", "multi_node")
        or any(key in deployment for key in _GPU_KEYS + _NODE_KEYS)
    )
    return sized or settings.get("type") == "full_finetune"


@dataclass(frozen=True)
class Config:
    settings: dict[str, Any]
    secrets: dict[str, str] = field(default_factory=dict, repr=False)

    @property
    def full(self) -> bool:
        return is_full_finetune(self.settings)

    @property
    def route(self) -> str:
        return HOSTED_ROUTE if self.full else LORA_ROUTE

    @property
    def gpus(self) -> int:
        """What the spending cap counts. A shared LoRA run holds none of its own, and counts as one."""
        if not self.full:
            return 1
        size = self.settings.get("deployment", {})
        if size.get("type") == "multi_node" or any(key in size for key in _NODE_KEYS):
            return max(1, int(sum(size.get(key, 1) for key in _NODE_KEYS) * size.get("gpus_per_node", 8)))
        return max(1, sum(size.get(key, 1) for key in _GPU_KEYS))

    def changed(self, **settings: Any) -> Self:
        return replace(self, settings=self.settings | settings)

    def request(self, name: str, team: str | None) -> dict[str, Any]:
        """The body of the create call. `name` replaces the file's: it is how a run is known as ours."""
        settings = self.settings | {"name": name}
        if self.full:
            optional = {"teamId": team, "imageTag": settings.pop("image_tag", None)}
            optional |= {sent_as: self.secrets.get(key) for key, sent_as in SECRET_FIELDS.items()}
            return {"name": name, "config": settings} | {
                key: value for key, value in optional.items() if value
            }
        shaped = {
            "model": {"name": settings.pop("model")},
            "environments": settings.pop("env", []),
            "secrets": [{"key": key, "value": value} for key, value in sorted(self.secrets.items())],
        }
        return _LORA_DEFAULTS | settings | shaped | ({"team_id": team} if team else {})


def read_config(file: TomlFile) -> Config:
    full = is_full_finetune(file.data)
    for key in _LORA_DEFAULTS:
        if isinstance(file.data.get(key), str):
            raise file.refuse((key,), "must be a whole number, without quotes.")
    (_check_full if full else _check_lora)(file)
    secrets: dict[str, str] = {}
    for key in _ENV_KEYS:
        for path in _env_paths(file, key):
            secrets |= read_env_file(path, SECRET_FIELDS if full else None)
    return Config({key: value for key, value in file.data.items() if key not in _ENV_KEYS}, secrets)


def _env_paths(file: TomlFile, key: str) -> list[Path]:
    named = file.data.get(key, [])
    names = named if isinstance(named, list) else [named]
    if not all(isinstance(name, str) for name in names):
        raise file.refuse((key,), 'must be a path or a list of paths, such as ["secrets.env"].')
    paths = [file.path.parent / Path(name).expanduser() for name in names]
    for path in paths:
        if not path.is_file():
            raise file.refuse((key,), f"{path} is not a file. A relative path starts at the TOML's folder.")
    return paths


def _check_full(file: TomlFile) -> None:
    """Only what the harness itself reads: the rest is the service's to judge."""
    for table in ("deployment", "trainer", "orchestrator"):
        if not isinstance(file.data.get(table, {}), dict):
            raise file.refuse((table,), f"must be a table. Write [{table}].")
    for key in (*_GPU_KEYS, *_NODE_KEYS, "gpus_per_node"):
        count = file.data.get("deployment", {}).get(key, 0)
        if type(count) is not int or count < 0:
            raise file.refuse(("deployment", key), "must be a whole number, without quotes.")
    if not isinstance(file.data.get("image_tag", ""), str):
        raise file.refuse(("image_tag",), "must be text. Put it in quotes.")
    # Below a [table] line these belong to that table, and would be sent as settings instead of read.
    for name, table in file.data.items():
        for key in _ENV_KEYS:
            if isinstance(table, dict) and key in table:
                raise file.refuse((name, key), "is inside a table. Move it above the first [table] line.")


def _check_lora(file: TomlFile) -> None:
    hint = 'For a full fine-tune, add type = "full_finetune" at the top.'
    if not isinstance(file.data.get("model"), str):
        raise file.refuse(("model",), f"must be a model's name in a LoRA run. {hint}")
    for key in file.data:
        if key not in _LORA_KEYS:
            raise file.refuse(
                (key,), f"is not a LoRA setting that the harness sends. {nearest(key, _LORA_KEYS)}"
            )
