import json
import tempfile
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import zstandard
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from safetensors.numpy import save_file

from harness.core import Inconclusive
from harness.hotload.snapshots.checkpoint import INDEX, inspect
from harness.hotload.snapshots.delta import between, build_delta, with_wrong_checksum
from harness.hotload.snapshots.tensors import CHUNK
from harness.lab.stand_ins.hotload.store import BadSnapshot
from tests.hotload.checkpoints import applied, raw

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)


def save(folder, tensors, shards=1):
    folder.mkdir()
    places = {name: f"part-{number % shards}.safetensors" for number, name in enumerate(tensors)}
    for shard in set(places.values()):
        save_file({name: tensors[name] for name in tensors if places[name] == shard}, folder / shard)
    (folder / INDEX).write_text(json.dumps({"weight_map": places}))
    (folder / "config.json").write_text("{}")
    return inspect(folder)


@st.composite
def versions(draw, count):
    """Successive weights of one model: any bit patterns, scalars and empty tensors among them."""
    name = st.text(st.characters(codec="utf-8"), min_size=1, max_size=8)
    kind = st.tuples(st.sampled_from(["f2", "f4", "f8", "i1", "i8"]), st.lists(st.integers(0, 5), max_size=3))
    layout, history = draw(st.dictionaries(name, kind, min_size=1, max_size=5)), []
    for _ in range(count):
        tensors = {}
        for key, (dtype, shape) in layout.items():
            size = int(np.prod(shape)) * np.dtype(dtype).itemsize
            if history and draw(st.integers(0, 3)) == 0:
                tensors[key] = history[-1][key]
            else:
                tensors[key] = np.frombuffer(draw(st.binary(min_size=size, max_size=size)), dtype).reshape(
                    shape
                )
        assume(not history or any(tensors[key].tobytes() != history[-1][key].tobytes() for key in layout))
        history.append(tensors)
    return history


def test_the_bytes_of_the_worked_example(tmp_path):
    old = save(tmp_path / "old", {"w": np.float32([1.0]), "same": np.float32([5.0])})
    new = save(tmp_path / "new", {"w": np.float32([2.0]), "same": np.float32([5.0])})
    delta = between(build_delta(old, new, tmp_path / "delta"), "step-1", "step-2")

    frame = zstandard.ZstdCompressor(level=1).compress(bytes.fromhex("0000807f"))
    header = b'{"__metadata__":{"w":"00440041"},"w":{"dtype":"U8","shape":[13],"data_offsets":[0,13]}} '
    shard = "model-00000-of-00001.safetensors"
    assert frame == bytes.fromhex("28b52ffd20042100000000807f")
    assert (delta.folder / shard).read_bytes() == bytes([88, 0, 0, 0, 0, 0, 0, 0]) + header + frame
    assert delta.index == {
        "metadata": {
            "delta_encoding": "xor",
            "compression_format": "zstd",
            "checksum_format": "adler32",
            "version": "step-2",
            "base_version": "step-1",
        },
        "weight_map": {"w": shard},
    }


@seeded
@given(versions(3), st.integers(1, 3))
def test_a_chain_of_deltas_rebuilds_every_tensor_and_holds_only_what_changed(history, shards):
    with tempfile.TemporaryDirectory() as scratch:
        saved = [save(Path(scratch, f"v{n}"), tensors, shards) for n, tensors in enumerate(history)]
        rebuilt = raw(saved[0])
        for n in (1, 2):
            delta = build_delta(saved[n - 1], saved[n], Path(scratch, f"delta{n}"))
            rebuilt = applied(rebuilt, delta)
            assert rebuilt == raw(saved[n])
            assert set(delta.tensors) == {key for key, _ in raw(saved[n]).items() - raw(saved[n - 1]).items()}


@seeded
@given(versions(2), st.integers(1, 3), st.integers(1, 3))
def test_the_stand_ins_own_code_reads_a_delta_however_the_two_were_sharded(history, before, after):
    with tempfile.TemporaryDirectory() as scratch:
        old, new = (
            save(Path(scratch, "old"), history[0], before),
            save(Path(scratch, "new"), history[1], after),
        )
        assert applied(raw(old), build_delta(old, new, Path(scratch, "delta"))) == raw(new)


@pytest.fixture
def pair(tmp_path):
    return [save(tmp_path / name, {"w": np.float32([value, 7])}) for name, value in (("a", 1), ("b", 2))]


def test_a_delta_on_the_wrong_base_names_the_tensor(pair, tmp_path):
    with pytest.raises(BadSnapshot, match="checksum mismatch in w"):
        applied(raw(pair[1]), build_delta(*pair, tmp_path / "delta"))


def test_the_corrupt_copy_is_well_formed_and_cannot_be_applied(pair, tmp_path):
    corrupt = with_wrong_checksum(build_delta(*pair, tmp_path / "delta"), tmp_path / "corrupt")
    with pytest.raises(BadSnapshot, match="checksum mismatch"):
        applied(raw(pair[0]), corrupt)


def test_equal_weights_have_no_delta(pair, tmp_path):
    with pytest.raises(Inconclusive, match="the same weights"):
        build_delta(pair[0], pair[0], tmp_path / "delta")


def test_a_large_tensor_is_streamed(tmp_path):
    values = np.random.default_rng(0).integers(0, 256, 48 * CHUNK + 3, np.uint8)
    old = save(tmp_path / "old", {"w": values})
    values[CHUNK - 1 :: CHUNK // 3] ^= 1
    new = save(tmp_path / "new", {"w": values})
    tracemalloc.start()
    delta = build_delta(old, new, tmp_path / "delta")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert applied(raw(old), delta) == raw(new)
    assert peak < 12 * CHUNK
