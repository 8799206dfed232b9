import json

import numpy as np
import pytest
from safetensors.numpy import save_file

from harness.core import UsageError
from harness.hotload.snapshots.checkpoint import INDEX, inspect, require_same_layout
from harness.hotload.snapshots.tensors import encode_header

SHARD = "model-00002-of-00002.safetensors"


def cut(path, size):
    path.write_bytes(path.read_bytes()[:size])


def place(folder, tensor, shard):
    index = json.loads((folder / INDEX).read_text())
    index["weight_map"][tensor] = shard
    (folder / INDEX).write_text(json.dumps(index))


def shard_of(folder, **entry):
    (folder / SHARD).write_bytes(encode_header({"w": {"dtype": "F32", **entry}}) + bytes(8))


def only(folder, name):
    for file in folder.glob("model*"):
        file.unlink()
    (folder / name).write_text("{}")


SPOILED = {
    "missing shard": (lambda f: (f / SHARD).unlink(), f"{SHARD}: is missing"),
    "truncated data": (lambda f: cut(f / SHARD, -1), f"{SHARD}: is truncated: "),
    "truncated header": (lambda f: cut(f / SHARD, 20), f"{SHARD}: is truncated within"),
    "empty shard": (lambda f: cut(f / SHARD, 0), f"{SHARD}: is truncated within"),
    "trailing bytes": (lambda f: (f / SHARD).write_bytes((f / SHARD).read_bytes() + b"x"), "after its last"),
    "absent tensor": (lambda f: place(f, "lm_head.weight", SHARD), f"lm_head.weight, which {SHARD} does not"),
    "shard elsewhere": (lambda f: place(f, "w", f"../{SHARD}"), "weight_map.w must name"),
    "LFS pointer": (lambda f: (f / SHARD).write_text("version https://git-lfs"), "git lfs pull"),
    "a web page": (lambda f: (f / SHARD).write_text("<!DOCTYPE html>"), f"{SHARD}: its header is not"),
    "wrong size": (lambda f: shard_of(f, shape=[3], data_offsets=[0, 8]), "w has 8 bytes, which is not F32"),
    "gap": (lambda f: shard_of(f, shape=[1], data_offsets=[4, 8]), "w leaves a gap"),
    "no offsets": (lambda f: shard_of(f, shape=[2]), "its header is not valid"),
    "torn index": (lambda f: cut(f / INDEX, 50), f"{INDEX}:1: is not valid JSON"),
    "empty index": (lambda f: (f / INDEX).write_text('{"weight_map": {}}'), "holds no tensors"),
    "index of a list": (lambda f: (f / INDEX).write_text("[]"), "must hold a JSON object"),
    "no index": (lambda f: (f / INDEX).unlink(), f"has shards but no {INDEX}"),
    "no config": (lambda f: (f / "config.json").unlink(), "config.json: is missing"),
    "adapter": (lambda f: only(f, "adapter_config.json"), "is a LoRA adapter"),
    "pickle": (lambda f: only(f, "pytorch_model.bin"), "pickled weights"),
}


@pytest.mark.parametrize("problem", SPOILED)
def test_a_bad_folder_is_refused_by_name(folder, problem):
    spoil, message = SPOILED[problem]
    spoil(folder)
    with pytest.raises(UsageError) as refusal:
        inspect(folder)
    assert message in str(refusal.value)
    assert str(folder) in str(refusal.value)


def test_a_lone_file_gets_an_index(tmp_path):
    save_file({"w": np.zeros((2, 3), np.float16)}, tmp_path / "model.safetensors")
    (tmp_path / "config.json").write_text("{}")
    assert inspect(tmp_path).index == {
        "metadata": {"total_size": 12},
        "weight_map": {"w": "model.safetensors"},
    }


def test_training_state_is_not_part_of_a_snapshot(folder):
    for name in ("optimizer.pt", "training_args.bin", ".env.json", "stale.safetensors", "merges.txt"):
        (folder / name).write_text("x")
    assert {file.name for file in inspect(folder).companions} == {"config.json", "vocab.json", "merges.txt"}


def test_a_folder_of_links_is_read_as_a_hub_cache_holds_it(folder, tmp_path):
    links = tmp_path / "links"
    links.mkdir()
    for file in folder.iterdir():
        (links / file.name).symlink_to(file)
    assert inspect(links).size == inspect(folder).size


def test_checkpoints_of_different_models_are_refused(folder, tmp_path):
    save_file({"transformer.h.0.attn.c_attn.bias": np.zeros(48, np.float16)}, tmp_path / "model.safetensors")
    (tmp_path / "config.json").write_text("{}")
    with pytest.raises(UsageError, match=r"c_attn.bias is F32 \[48\] in .* and F16 \[48\] in"):
        require_same_layout(inspect(folder), inspect(tmp_path))
