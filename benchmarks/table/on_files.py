"""The commands that need only files."""

import json
import os
import random
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import yaml

from benchmarks.hardware import simulated_report
from benchmarks.nights import write_nights
from benchmarks.table.site import Site
from benchmarks.table.timing import ROUNDS, Timed, once, rounds
from harness.hotload.samples.tiny_llama import write_tiny_llama
from harness.lab.install.programs import python_folder
from harness.report.requirements import REQUIREMENTS
from harness.report.store import write_report

_CASE = '''from harness.core import case, step
from harness.kube import Pods, Program


@case("OWN{number}", title="Pod {number} starts")
def test_start(pods: Pods) -> None:
    """One of a site's own cases."""
    with step("The pod starts"):
        pods.start("one", Program()).wait_event("started", "the pod to start")
'''


def rows(folder: Path, times: int, seed: int) -> Iterator[Timed]:
    yield from _catalog(folder, 20 * times)
    site, file = _manifests(folder, 10 * times, seed)
    yield Timed("check --static", site.size, rounds("check", "--static", file, "--out", folder / "check"))
    yield from _delivery(folder, 100 * times, seed)
    write_nights(folder / "nights", targets=2 * times, nights=365)
    runs = rounds("compare", folder / "nights", "--html", folder / "nights.html")
    yield Timed("compare --html", f"{2 * times} targets, 365 nights", runs, most=5, most_mib=200)
    yield _judge(folder, 10_000 * times, seed)
    yield _snapshots(folder, 8 * times)


def with_a_plane(folder: Path, times: int, seed: int) -> Iterator[Timed]:
    once("check", _manifests(folder, 1, seed)[1])  # fills the cache
    site, file = _manifests(folder, 10 * times, seed)
    yield Timed("check", site.size, rounds("check", file), most=60)


def _manifests(folder: Path, teams: int, seed: int) -> tuple[Site, Path]:
    site, file = Site(teams, seed), folder / "site.yaml"
    objects = json.loads(json.dumps([*site.queues(), *site.jobs(), *site.nodes()]))  # or YAML has anchors
    file.write_text(yaml.dump_all(objects, Dumper=yaml.CSafeDumper))
    return site, file


def _catalog(folder: Path, cases: int) -> Iterator[Timed]:
    (area := folder / "own" / "cases" / "own").mkdir(parents=True)
    for number in range(1, cases + 1):
        (area / f"test_own{number}.py").write_text(_CASE.format(number=number))
    (target := folder / "target.yaml").write_text("extensions: own\ncluster: {context: unused}\n")
    for command in ("list", "images"):
        yield Timed(
            command, f"The catalog and {cases} cases of your own", rounds(command, "--target", target)
        )


def _delivery(folder: Path, nodes: int, seed: int) -> Iterator[Timed]:
    dice, run, key = random.Random(seed), folder / "delivery", folder / "key.pem"
    report = simulated_report(nodes, [f"node-{number}" for number in dice.sample(range(nodes), nodes // 100)])
    write_report(report, run)
    yield Timed("report", f"{nodes} nodes, seven cases on each", rounds("report", run), most=5)

    demands = [{"id": one.id, "level": one.level, "description": "", "status": ""} for one in REQUIREMENTS]
    blank = {"metadata": {"kubernetesVersion": "v1.37"}, "spec": {"all": demands}}
    (checklist := folder / "blank.yaml").write_text(yaml.safe_dump(blank))
    runs = rounds("submission", run, "--checklist", checklist, "--out", folder / "draft", codes=[1])
    yield Timed("submission", "That run", runs)

    for result in report.cases:
        (evidence := run / "evidence" / result.id).mkdir(parents=True)
        (evidence / "pod.log").write_bytes(dice.randbytes(dice.randint(1, 2**16)))
    subprocess.run(["openssl", "genpkey", "-algorithm", "ed25519", "-out", key], check=True)
    subprocess.run(["openssl", "pkey", "-in", key, "-pubout", "-out", f"{key}.pub"], check=True)
    size = f"That run, with {len(report.cases):,} logs of up to 64 KiB"
    yield Timed("sign", size, rounds("sign", run, "--key", key))
    yield Timed("verify", "That folder", rounds("verify", run, "--key", f"{key}.pub"))


def _judge(folder: Path, lines: int, seed: int) -> Timed:
    file, dice = folder / "on-device.json", random.Random(seed)
    record: list[str | Path] = [sys.executable, "-m", "fixtures.on_device", "--cpu", "--out", file, "C3"]
    subprocess.run(record, check=True, stdout=subprocess.DEVNULL)
    recording = json.loads(file.read_text())
    for run in recording["cases"]["C3"]["runs"]:
        run["log"] += "".join(f"NCCL INFO Channel {dice.getrandbits(128):x}\n" for _ in range(lines))
    file.write_text(json.dumps(recording))
    return Timed("judge", f"Two logs of {lines:,} lines", rounds("judge", file))


def _snapshots(folder: Path, layers: int) -> Timed:
    model = write_tiny_llama(folder / "model", layers)
    os.environ["PYTHONPATH"] = str(python_folder("tokenizers", "tokenizers>=1", print))
    runs = [once("snapshots", folder / f"samples-{turn}", "--from", model) for turn in range(ROUNDS)]
    del os.environ["PYTHONPATH"]
    return Timed("snapshots --from", f"A random Llama of {layers} layers", runs)
