"""Checkpoints and deltas, for tests with and without the lab."""

import io
import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness.hotload.samples.tiny_gpt2 import write_tiny
from harness.hotload.snapshots.checkpoint import INDEX
from harness.hotload.snapshots.delta import between
from harness.lab.stand_ins.hotload.store import Parameters, SnapshotStore


@pytest.fixture(scope="session")
def tiny_checkpoint(tmp_path_factory):
    return write_tiny(tmp_path_factory.mktemp("tiny") / "a", seed=1)


@pytest.fixture
def folder(tiny_checkpoint, tmp_path):
    """A sound, sharded checkpoint that a test may spoil."""
    return shutil.copytree(tiny_checkpoint, tmp_path / "checkpoint")


def raw(checkpoint):
    return {name: b"".join(tensor.chunks()) for name, tensor in checkpoint.tensors.items()}


def applied(tensors, delta):
    """The bytes of each tensor after a delta, by the stand-in's reader, which shares no code with the writer."""
    index = between(delta, "base", delta.folder.name).index
    (delta.folder / INDEX).write_text(json.dumps(index))
    disk = SimpleNamespace(
        get_object=lambda Bucket, Key: {"Body": io.BytesIO(Path(Bucket, Key).read_bytes())}
    )
    base = Parameters({}, {}, {name: {"data": data} for name, data in tensors.items()})
    result = SnapshotStore(disk).apply(base, "base", delta.folder.parent, delta.folder.name, verify=True)
    return {name: tensor["data"] for name, tensor in result.tensors.items()}
