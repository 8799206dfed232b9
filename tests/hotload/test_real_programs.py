"""Our snapshots and the stand-in, held against transformers and against the vendor's own client."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from harness.core import UsageError
from harness.hotload.snapshots.checkpoint import inspect
from harness.hotload.snapshots.delta import build_delta
from harness.lab.install.programs import run
from harness.lab.stand_ins.hotload.replica import ModelReplica
from harness.lab.stand_ins.hotload.store import SnapshotStore
from tests.hotload.checkpoints import applied, raw
from tests.hotload.environments import transformers_python, vendor_python

pytestmark = pytest.mark.full
HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def saved(driver, tmp_path_factory):
    out, settings = tmp_path_factory.mktemp("transformers"), driver.settings
    program, base = HERE / "programs" / "with_transformers.py", settings.checkpoints.a.path.with_name("base")
    run([transformers_python(), program, out, base, settings.prompt], env={"HF_HUB_DISABLE_TELEMETRY": "1"})
    yield out
    shutil.rmtree(out)


@pytest.mark.parametrize("form", ["fp32-whole", "fp32-sharded", "bf16-whole", "bf16-sharded"])
def test_the_delta_of_distilgpt2_rebuilds_it_byte_for_byte(saved, form):
    old, new = inspect(saved / form / "old"), inspect(saved / form / "new")
    assert (len(new.shards) > 1) == ("sharded" in form)
    assert {tensor.dtype for tensor in new.tensors.values()} == {"F32" if "fp32" in form else "BF16"}
    delta = build_delta(old, new, saved / form / "delta")
    assert 0 < len(delta.tensors) < len(new.tensors)
    rebuilt = applied(raw(old), delta)
    assert [name for name, data in raw(new).items() if rebuilt[name] != data] == []

    shard = new.files[0]
    with shard.open("r+b") as file:
        file.truncate(shard.stat().st_size // 2)
    with pytest.raises(UsageError, match=f"{shard.name}: is truncated"):
        inspect(new.folder)


def test_a_replica_computes_what_transformers_does(saved, driver):
    expected = json.loads((saved / "tiny.json").read_text())
    base = SnapshotStore(driver.bucket.client).full(driver.bucket.name, "models/tiny")
    replica = ModelReplica("replica", base, lambda switch: False)
    for cached in (0, 32):
        done = replica.complete(driver.settings.prompt, 6, "salt")
        assert "".join(done.tokens) == expected["text"]
        assert done.cached_tokens == cached
        assert done.logprobs == pytest.approx(expected["logprobs"], abs=1e-4)


def test_the_vendors_client_works_with_the_stand_in(lab, driver, platform, tmp_path):
    gateway, deployment = driver.service.blueprint(lambda part: f"vendor-{part}")
    a, b = driver.weights
    given = {
        **lab.started("hotload").info,
        "s3": lab.started("s3").info,
        "gateway": gateway.body,
        "deployment": deployment.body,
        "question": {
            "model": deployment.name,
            "prompt": driver.settings.prompt,
            "max_tokens": 6,
            "temperature": 0,
        },
        "a": str(a.checkpoint.folder),
        "b": str(b.checkpoint.folder),
        "scratch": str(tmp_path),
    }
    alone = {"HOME": str(tmp_path), "AWS_EC2_METADATA_DISABLED": "true", "no_proxy": "127.0.0.1"}
    seen = json.loads(
        run([vendor_python(), HERE / "programs" / "vendor_client.py", json.dumps(given)], env=alone)
    )
    for identity in ("vendor-a", "vendor-b"):
        driver.bucket.remove_folder(identity)
    assert seen == {
        "answers": [a.answer, b.answer, a.answer],
        "history": ["vendor-a", "vendor-b", "vendor-a"],
        "replicas": ["READY", "READY"],
        "refusals": ["unimplemented", "not_found", "failed_precondition", "unauthenticated"],
    }

    def frames(delta):
        return {
            name: (b"".join(frame.chunks()), delta.shards[frame.file.name].metadata[name])
            for name, frame in delta.tensors.items()
        }

    assert frames(build_delta(a.checkpoint, b.checkpoint, tmp_path / "ours")) == frames(
        inspect(tmp_path / "theirs")
    )


def test_the_benchmark_runs_and_memory_stays_below_the_checkpoints_size():
    command = [sys.executable, HERE.parents[1] / "benchmarks" / "publish.py", "--size=512MiB", "--rounds=1"]
    ended = subprocess.run(command, capture_output=True, text=True)
    assert "times the faster rclone" in ended.stdout, ended.stderr
    assert int(re.search(r"Memory: (\d+)", ended.stdout)[1]) < 400
