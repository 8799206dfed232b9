"""A checkpoint folder, checked whole before any of it is uploaded."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.core.errors import UsageError
from harness.core.support.files import read_text
from harness.hotload.snapshots.tensors import Shard, Tensor, read_shard

INDEX = "model.safetensors.index.json"
CONFIG = "config.json"
_WHOLE = "model.safetensors"
_LARGEST_JSON = 100 * 2**20
# Configuration and tokenizers. A trainer's folder also holds optimizer state, which no server reads.
_COMPANIONS = frozenset({".json", ".txt", ".model", ".tiktoken", ".jinja", ".py"})


@dataclass(frozen=True)
class Checkpoint:
    """Full weights, or a delta: both are shards and an index."""

    folder: Path
    shards: dict[str, Shard]
    index: dict[str, Any]
    companions: tuple[Path, ...]

    @property
    def tensors(self) -> dict[str, Tensor]:
        """Each shard's tensors, less any that the index places in another shard."""
        places = self.index["weight_map"]
        return {
            name: tensor
            for file, shard in self.shards.items()
            for name, tensor in shard.tensors.items()
            if places.get(name, file) == file
        }

    @property
    def is_delta(self) -> bool:
        return "delta_encoding" in self.index["metadata"]

    @property
    def files(self) -> list[Path]:
        """All but the index."""
        return [*(self.folder / name for name in self.shards), *self.companions]

    @property
    def size(self) -> int:
        return sum(file.stat().st_size for file in self.files)


def inspect(folder: Path) -> Checkpoint:
    if not folder.is_dir():
        raise UsageError(f"{folder}: is not a folder. Name the folder that holds {CONFIG} and the weights.")
    if (folder / INDEX).exists():
        index, shards = _read_sharded(folder)
    elif (folder / _WHOLE).exists():
        shards = {_WHOLE: read_shard(folder / _WHOLE)}
        tensors = shards[_WHOLE].tensors
        size = sum(tensor.size for tensor in tensors.values())
        index = {"metadata": {"total_size": size}, "weight_map": dict.fromkeys(tensors, _WHOLE)}
    else:
        raise UsageError(f"{folder}: {_why_no_weights(folder)}")
    if not index["weight_map"]:
        raise UsageError(f"{folder}: holds no tensors. Save the checkpoint again.")
    companions = tuple(
        file
        for file in sorted(folder.iterdir())
        if file.suffix in _COMPANIONS and file.name != INDEX and file.name[0] != "." and file.is_file()
    )
    checkpoint = Checkpoint(folder, shards, index, companions)
    if not checkpoint.is_delta:
        if not (folder / CONFIG).exists():
            raise UsageError(f"{folder / CONFIG}: is missing. Copy it from the base model.")
        read_json(folder / CONFIG)
    return checkpoint


def require_same_layout(old: Checkpoint, new: Checkpoint) -> None:
    """A swap, and so a delta, needs the same names, dtypes and shapes on both sides."""
    before, after = old.tensors, new.tensors
    for name in sorted(before.keys() | after.keys()):
        one, other = (
            f"{side[name].dtype} {list(side[name].shape)}" if name in side else "absent"
            for side in (before, after)
        )
        if one != other:
            raise UsageError(
                f"Tensor {name} is {one} in {old.folder} and {other} in {new.folder}. "
                "Save both checkpoints from the same model, in the same dtype."
            )


def read_json(path: Path) -> dict[str, Any]:
    try:
        data = json.loads(read_text(path, min(_LARGEST_JSON, path.stat().st_size)))
    except json.JSONDecodeError as error:
        raise UsageError(f"{path}:{error.lineno}: is not valid JSON: {error.msg}. Copy it again.") from None
    except (ValueError, RecursionError):
        data = None
    if not isinstance(data, dict):
        raise UsageError(f"{path}: must hold a JSON object. Copy it again.")
    return data


def _read_sharded(folder: Path) -> tuple[dict[str, Any], dict[str, Shard]]:
    path = folder / INDEX
    index = read_json(path)
    places, metadata = index.get("weight_map"), index.get("metadata") or {}
    if not isinstance(places, dict) or not isinstance(metadata, dict):
        raise UsageError(f"{path}: weight_map and metadata must be mappings. Save the checkpoint again.")
    shards: dict[str, Shard] = {}
    for tensor, name in places.items():
        if not isinstance(name, str) or Path(name).name != name or not name.endswith(".safetensors"):
            raise UsageError(f"{path}: weight_map.{tensor} must name a .safetensors file beside the index.")
        if name not in shards:
            if not (folder / name).exists():
                raise UsageError(f"{folder / name}: is missing, and {INDEX} names it. Copy every shard.")
            shards[name] = read_shard(folder / name)
        if tensor not in shards[name].tensors:
            raise UsageError(
                f"{path}: names {tensor}, which {name} does not hold. Save the checkpoint again."
            )
    return {**index, "metadata": metadata}, dict(sorted(shards.items()))


def _why_no_weights(folder: Path) -> str:
    if (folder / "adapter_config.json").exists():
        return "is a LoRA adapter, which cannot be hot-loaded. Merge it into its base model and save that."
    if any(folder.glob("*.safetensors")):
        return f"has shards but no {INDEX}. Copy the index too."
    if any(folder.glob("pytorch_model*.bin")):
        return "holds pickled weights. Save them again as safetensors."
    return f"holds neither {_WHOLE} nor {INDEX}. Name the folder that `save_pretrained` wrote."
