"""A training TOML: which route it takes, and the request that it becomes."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from harness.core.support.nested import Key, dig, merged
from harness.core.user_values import conceal_values
from harness.finetune.training_config import TrainingConfig
from harness.finetune.user_files.env_files import read_env_file
from harness.finetune.user_files.toml_file import TomlFile
from harness.finetune.vendors.prime import lora

HOSTED_ROUTE = "/training/runs"
LORA_ROUTE = "/rft/runs"
SECRET_FIELDS = {"HF_TOKEN": "hfToken", "WANDB_API_KEY": "wandbApiKey"}

_ENV_KEYS = ("env_file", "env_files")  # in the order of loading, so the plural wins
# These are for the service and not for prime-rl, whose schema would refuse them inside `config`.
_LIFTED = {"image_tag": "imageTag", "gpu_type": "gpuType", "volume": "volume", "source_ref": "sourceRef"}
_NOT_SETTINGS = ("name", "type", "volume_size", *_LIFTED, *_ENV_KEYS)
_COMPONENTS = ("trainer", "orchestrator")
_SIZES = ("num_train_gpus", "num_infer_gpus", "num_train_nodes", "num_infer_nodes")
_COUNTS = (*_SIZES, "num_gpus", "num_nodes", "num_infer_replicas", "gpus_per_node")


def is_full_finetune(settings: dict[str, Any]) -> bool:
    """By either marker that `prime` 0.6.14 routes on, or by prime-rl's own shape, as 0.18.0 has it."""
    deployment = settings.get("deployment")
    sized = isinstance(deployment, dict) and (
        deployment.get("type") in ("single_node", "multi_node") or any(key in deployment for key in _SIZES)
    )
    shaped = not isinstance(settings.get("model"), str) and any(
        isinstance(settings.get(table), dict) for table in ("model", "data", *_COMPONENTS)
    )
    return sized or shaped or settings.get("type") == "full_finetune"


@dataclass(frozen=True)
class PrimeConfig(TrainingConfig):
    full: bool = True
    options: dict[str, str] = field(default_factory=dict)  # fields of the request beside `config`

    @property
    def supervised(self) -> bool:
        return "data" in self.settings and not any(table in self.settings for table in _COMPONENTS)

    @property
    def route(self) -> str:
        return HOSTED_ROUTE if self.full else LORA_ROUTE

    @property
    def gpus(self) -> int:
        """A shared LoRA run holds none of its own, and counts as one."""
        if not self.full:
            return 1
        size: dict[str, Any] = self.settings.get("deployment", {})
        by_node = size.get("type") == "multi_node" or any(key.endswith("_nodes") for key in size)
        unit = "nodes" if by_node else "gpus"
        training = size.get(f"num_train_{unit}", size.get(f"num_{unit}", 1))
        inference = size.get(f"num_infer_{unit}", int("inference" in self.settings or not self.supervised))
        total = training + inference * size.get("num_infer_replicas", 1)
        return max(1, int(total * (size.get("gpus_per_node", 8) if by_node else 1)))

    @property
    def max_steps(self) -> int | None:
        """Without one, prime-rl trains for ever."""
        return next((table["max_steps"] for table in self._tables if "max_steps" in table), None)

    @property
    def secrets_for_pods(self) -> dict[str, str]:
        """The key of Weights & Biases is wired only where it is used."""
        used = any("wandb" in table or "wandb" in table.get("monitors", {}) for table in self._tables)
        return {
            name: value for name, value in super().secrets_for_pods.items() if used or name != "WANDB_API_KEY"
        }

    @property
    def saves(self) -> bool:
        return any("ckpt" in table for table in self._tables)

    @property
    def last_checkpoint(self) -> int | None:
        # Whether the last step is counted from 0 or from 1 depends on the image.
        return (self.max_steps or 1) - 1 if self.saves and not self.outlasting_store else None

    @property
    def outlasting_store(self) -> str | None:
        return f"volume {self.options['volume']}" if "volume" in self.options else None

    @property
    def _tables(self) -> list[dict[str, Any]]:
        """A shared setting may stand at the top, in a component's table, or in both."""
        return [self.settings, *(self.settings[name] for name in _COMPONENTS if name in self.settings)]

    def changed(self, **settings: Any) -> Self:
        """Tables merge, and None removes a key."""
        return replace(self, settings=merged(self.settings, settings))

    def without_volume(self) -> Self:
        """The run then writes to storage of its own, which goes with it."""
        options = {key: value for key, value in self.options.items() if key != "volume"}
        return replace(self, options=options, omitted_store=self.outlasting_store)

    def lasting(self, steps: int) -> Self:
        """prime-rl refuses a component's own `max_steps` where it disagrees with the shared one."""
        own = [name for name in _COMPONENTS if "max_steps" in self.settings.get(name, {})]
        return self.changed(max_steps=steps, **{name: {"max_steps": steps} for name in own})

    def request(self, name: str, team: str | None) -> dict[str, Any]:
        if not self.full:
            named = {"name": name} | ({"team_id": team} if team else {})
            return lora.lora_request(self.settings, self.secrets) | named
        optional = {"teamId": team, "mode": "sft" if self.supervised else None, **self.options}
        optional |= {sent_as: self.secrets.get(key) for key, sent_as in SECRET_FIELDS.items()}
        body = {"name": name, "config": self.settings | {"name": name}}
        return body | {key: value for key, value in optional.items() if value}


def read_config(file: TomlFile) -> PrimeConfig:
    full = is_full_finetune(file.data)
    for key in lora.DEFAULTS:
        _check_count(file, (key,))
    (_check_full if full else lora.check_lora)(file)
    conceal_values(file.data)
    secrets: dict[str, str] = {}
    for key in _ENV_KEYS:
        for path in _env_paths(file, key):
            secrets |= read_env_file(path, SECRET_FIELDS if full else None)
    settings = {key: value for key, value in file.data.items() if key not in _NOT_SETTINGS}
    options = {sent_as: file.data[key] for key, sent_as in _LIFTED.items() if file.data.get(key)}
    return PrimeConfig(_without_retired_keys(settings), secrets, full, options)


def _without_retired_keys(settings: dict[str, Any]) -> dict[str, Any]:
    """`prime` 0.18.0 mends these itself, so a file that has them works for its author."""
    if not (orchestrator := settings.get("orchestrator")):
        return settings
    patch: dict[str, Any] = dict.fromkeys(("buffer", "trajectory_strategy", "trajectoryStrategy"))
    if isinstance(base_too := dig(orchestrator, "eval", "eval_base_model"), bool):
        skip = orchestrator["eval"].get("skip_first_step", not base_too)
        patch["eval"] = {"eval_base_model": None, "skip_first_step": skip}
    return settings | {"orchestrator": merged(orchestrator, patch)}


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


def _check_count(file: TomlFile, key: Key) -> None:
    count = dig(file.data, *key, default=0)
    if type(count) is not int or count < 0:
        raise file.refuse(key, "must be a whole number, without quotes.")


def _check_full(file: TomlFile) -> None:
    """Only what the harness itself reads: the rest is the service's to judge."""
    tables: list[Key] = [
        (name,) for name in ("deployment", "inference", "env_vars", "monitors", *_COMPONENTS)
    ]
    for key in (*tables, *((name, "monitors") for name in _COMPONENTS)):
        if not isinstance(dig(file.data, *key, default={}), dict):
            raise file.refuse(key, f"must be a table. Write [{'.'.join(map(str, key))}].")
    for key in (*(("deployment", name) for name in _COUNTS), *((name, "max_steps") for name in _COMPONENTS)):
        _check_count(file, key)
    for name in _LIFTED:
        if not isinstance(file.data.get(name, ""), str):
            raise file.refuse((name,), "must be text. Put it in quotes.")
    # Below a [table] line these belong to that table, and would be sent as settings instead of read.
    for name, table in file.data.items():
        for misplaced in _ENV_KEYS:
            if isinstance(table, dict) and misplaced in table:
                raise file.refuse(
                    (name, misplaced), "is inside a table. Move it above the first [table] line."
                )
