"""Publishes a checkpoint with the harness and with rclone, and builds its delta.

Every upload goes to a fresh S3 server of the lab, from a process of its own, and is timed from that
process's start. rclone runs with its defaults, and tuned: larger parts and no whole-file MD5. The
faster of the two is the one to match.
"""

import argparse
import json
import os
import random
import re
import statistics
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from benchmarks.measure import Measured, measure
from harness.core.clients.storage import Bucket
from harness.core.target import Target
from harness.core.target.storage import Storage
from harness.hotload.snapshots.checkpoint import CONFIG, INDEX, inspect
from harness.hotload.snapshots.tensors import encode_header
from harness.hotload.snapshots.upload import publish

MIB = 2**20
SLOWEST_RATIO = 0.9
MOST_MEMORY_MIB = 400
RCLONE_FLAGS = {
    "rclone, defaults": [],
    "rclone, tuned": ["--s3-chunk-size=16M", "--s3-upload-concurrency=4", "--s3-disable-checksum"],
}


def mebibytes(text: str) -> int:
    match = re.fullmatch(r"(\d+) *(MiB|GiB)", text)
    if not match or (size := int(match[1]) * (1024 if match[2] == "GiB" else 1)) < 8:
        raise argparse.ArgumentTypeError("write a size of at least 8MiB, such as 256MiB or 2GiB")
    return size


def write_pair(old: Path, new: Path, size_mib: int) -> None:
    """Two shards each. One tensor is half of the whole, and every other byte of every tensor changes."""
    eighth, generator = size_mib // 8, random.Random(0)
    layout = {"model-1.safetensors": [size_mib - 4 * eighth], "model-2.safetensors": [eighth] * 4}
    places: dict[str, str] = {}
    for folder in (old, new):
        folder.mkdir()
    for shard, sizes in layout.items():
        header, end = {}, 0
        for size in sizes:
            name, start, end = f"layers.{len(places)}.weight", end, end + size * MIB
            header[name] = {"dtype": "BF16", "shape": [size * MIB // 2], "data_offsets": [start, end]}
            places[name] = shard
        with (old / shard).open("wb") as before, (new / shard).open("wb") as after:
            for file in (before, after):
                file.write(encode_header(header))
            for _ in range(sum(sizes)):
                before.write(block := bytearray(generator.randbytes(MIB)))
                block[::2] = generator.randbytes(MIB // 2)
                after.write(block)
    for folder in (old, new):
        (folder / CONFIG).write_text("{}")
        (folder / INDEX).write_text(json.dumps({"metadata": {}, "weight_map": places}))


def succeeding(command: Sequence[str | Path], variables: Mapping[str, str]) -> Measured:
    os.sync()  # or one contender would pay for writing out the last one's data
    ran = measure(command, {"PATH": os.environ["PATH"], **variables})
    if ran.code:
        sys.exit(f"{command[0]} exited with status {ran.code}")
    return ran


def bucket_at(endpoint: str, name: str) -> Bucket:
    keys = {"access_key_env": "MLCONFORM_LAB_S3_KEY", "secret_key_env": "MLCONFORM_LAB_S3_SECRET"}
    settings = {"bucket": name, "endpoint": endpoint, "region": "us-east-1", "addressing": "path", **keys}
    return Bucket(Target.model_validate({}), Storage.model_validate(settings))


def upload(contender: str, checkpoint: Path, scratch: Path) -> Measured:
    # Not at the top, since this file is also the process whose time and memory are measured.
    from harness.lab import Lab
    from harness.lab.install.programs import conda_env

    rclone, lab = conda_env("rclone", ["rclone==1.73.3"], print) / "bin" / "rclone", Lab(scratch / "lab")
    with lab.use(["s3"]):
        s3 = lab.started("s3")
        assert s3
        endpoint, name = s3.info["endpoint"], s3.info["bucket"]
        remote = {"TYPE": "s3", "PROVIDER": "SeaweedFS", "ENDPOINT": endpoint, "NO_CHECK_BUCKET": "true"}
        remote |= {"ACCESS_KEY_ID": s3.info["access_key"], "SECRET_ACCESS_KEY": s3.info["secret_key"]}
        variables = s3.env | {f"RCLONE_CONFIG_LAB_{key}": value for key, value in remote.items()}
        variables["HOME"] = str(scratch)
        copy: list[str | Path] = [rclone, "--config=", "--quiet", "copy", checkpoint, f"lab:{name}/snapshot"]
        # A new server can hold its first writes back for seconds, which would hide any difference in speed.
        succeeding(
            [rclone, "--config=", "--quiet", "copy", checkpoint / INDEX, f"lab:{name}/warm"], variables
        )
        if contender in RCLONE_FLAGS:
            return succeeding([*copy, *RCLONE_FLAGS[contender]], variables)
        result = succeeding([sys.executable, __file__, "--publish", checkpoint, endpoint, name], variables)
        check: list[str | Path] = [rclone, "--config=", "--quiet", "check", "--download", *copy[-2:]]
        succeeding([*check, f"--exclude={INDEX}"], variables)
    return result


def compare(size_mib: int, rounds: int) -> None:
    runs: dict[str, list[Measured]] = {name: [] for name in ("mlconform", *RCLONE_FLAGS)}
    with tempfile.TemporaryDirectory(prefix="mlc-") as folder:
        scratch = Path(folder)
        old, new = scratch / "old", scratch / "new"
        write_pair(old, new, size_mib)
        for _ in range(rounds):
            for contender, results in runs.items():
                results.append(upload(contender, new, scratch))
        runs["mlconform, delta"] = [
            succeeding([sys.executable, __file__, "--delta", old, new, scratch / "delta"], {})
        ]
    speeds = {name: size_mib / statistics.median(one.seconds for one in each) for name, each in runs.items()}
    peaks = {name: max(one.peak_mib for one in each) for name, each in runs.items()}
    print(f"{size_mib} MiB on {os.cpu_count()} cores; the median of {rounds} rounds")
    for name, results in runs.items():
        times = " ".join(f"{one.seconds:.1f}" for one in results)
        print(f"{name:18} {speeds[name]:7.1f} MiB/s {peaks[name]:6.0f} MiB of memory   seconds: {times}")
    ratio = speeds["mlconform"] / max(speeds[name] for name in RCLONE_FLAGS)
    memory = max(peaks["mlconform"], peaks["mlconform, delta"])
    print(f"Speed: {ratio:.2f} times the faster rclone (at least {SLOWEST_RATIO})")
    print(f"Memory: {memory:.0f} MiB (under {MOST_MEMORY_MIB})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=mebibytes, default="2GiB", help="of the checkpoint (default: 2GiB)")
    parser.add_argument("--rounds", type=int, choices=range(1, 10), default=3, metavar="N", help="default: 3")
    parser.add_argument("--publish", nargs=3, help=argparse.SUPPRESS)
    parser.add_argument("--delta", nargs=3, type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.publish:
        folder, endpoint, name = options.publish
        publish(bucket_at(endpoint, name), "snapshot", inspect(Path(folder)))
    elif options.delta:
        from harness.hotload.snapshots.delta import build_delta

        old, new, out = options.delta
        build_delta(inspect(old), inspect(new), out)
    else:
        compare(options.size, options.rounds)


if __name__ == "__main__":
    main()
