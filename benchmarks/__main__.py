"""Measures the harness on a lab of its own. Run it on an idle machine. Exits 1 if a bound is missed."""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import mean, median

import psutil

from benchmarks.crowd import crowd
from benchmarks.hardware import seconds_to_write
from benchmarks.measure import Measured, mlconform
from benchmarks.nights import write_nights
from harness.lab import PARTS, Lab
from harness.lab.faults.tools import python_image, until
from harness.lab.selfcheck import write_variant

HERE = Path(__file__).parent
# What was measured, its value, and the most that it may be.
Figures = Iterator[tuple[str, float, float | None]]
WITHOUT_C20 = ("C1-C19", "C21-C25", "C30-C59")


def passing(*arguments: str) -> Measured:
    ran = mlconform(*arguments)
    if ran.code:
        sys.exit(
            "\n".join(
                [f"mlconform {' '.join(arguments)} exited {ran.code}", *(ran.troubles if ran.report else [])]
            )
        )
    return ran


def settle() -> None:
    until("the machine to be idle", lambda: psutil.cpu_percent(1) < 35, seconds=600)
    # The kubelet reports pods once a second, and no run should always meet it at the same point.
    time.sleep(random.random())


def whole(lab: Lab) -> Figures:
    with lab.use(["cluster"], say=print):  # warms the cache
        pass
    yield (
        "C12 with the lab's start and stop, s",
        median(passing("run", "C12", "--target", "lab").seconds for _ in range(3)),
        45,
    )


def floor(lab: Lab) -> Figures:
    floors, ours = [], []
    with lab.use(["cluster"], say=print):
        command = [sys.executable, str(HERE / "floor.py"), str(lab.kubeconfig), python_image(lab), "lab-rwx"]
        for _ in range(5):
            settle()
            floors.append(float(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout))
            settle()
            steps = passing("run", "C12", "--target", "lab").report["cases"][0]["steps"]
            submit, resume = (
                next(s for s in steps if word in s["name"]) for word in ("is admitted", "resumes from")
            )
            ours.append(resume["at"] + resume["seconds"] - submit["at"])
    yield f"The floor, submit to resume, s ({min(floors):.1f} to {max(floors):.1f})", median(floors), None
    yield f"C12, submit to resume, s ({min(ours):.1f} to {max(ours):.1f})", median(ours), None
    yield "C12 over the floor", median(ours) / median(floors), 1.15


def commands(lab: Lab) -> Figures:
    with lab.use(PARTS, say=print):
        settle()
        for arguments in (["--help"], ["list"], ["doctor", "--target", "lab"]):
            yield f"{arguments[0]}, s", median(passing(*arguments).seconds for _ in range(5)), 1
        misspelt = {"cluster": {"patches": {"TrainJob": {"spec": {"suspnd": True}}}}}
        ran = mlconform("run", "C12", "--target", str(write_variant(lab, misspelt, lab.folder / "misspelt")))
    (case,) = ran.report["cases"]
    assert "suspnd" in case["reason"], case["reason"]
    yield "From C12's start to the verdict on a rejected TrainJob, s", case["seconds"], 2


def hosted(lab: Lab) -> Figures:
    for area, most in (("hotload", 60), ("provider", 90)):
        yield (
            f"{area} with the lab's start and stop, s",
            passing("run", area, "--target", "lab").seconds,
            most,
        )
    with lab.use(["finetune"], say=print):
        yield "finetune on a running lab, s", passing("run", "finetune", "--target", "lab").seconds, 60


def catalog(lab: Lab) -> Figures:
    with lab.use(PARTS, say=print):
        settle()
        parallel = passing("run", *WITHOUT_C20, "--target", "lab", "-n", "auto")
        yield "C1-C25 and C30-C59 without C20, -n auto, s", parallel.seconds, 180
        serial = passing("run", *WITHOUT_C20, "--target", "lab")
    yield "The same, one at a time, s", serial.seconds, None
    yield "Verdicts that differ between the two", len(set(parallel.verdicts) - set(serial.verdicts)), 0


def scale(lab: Lab) -> Figures:
    """Two labs take turns, since a machine's own speed drifts by more than the bound within minutes."""
    labs = lab, Lab(lab.folder.with_name("crowded"))
    with labs[0].use(["cluster"], say=print), labs[1].use(["cluster"], say=print):
        changes = {"cluster": {"namespace": "default"}}
        targets = [str(write_variant(one, changes, one.folder / "variant")) for one in labs]
        crowd(labs[1], "default", 5000)
        settle()
        rounds = [[passing("run", "C12", "--target", target) for target in targets] for _ in range(7)]
    (cpu, memory), (crowded_cpu, crowded_memory) = (
        (mean(run.cpu_seconds for run in runs), mean(run.peak_mib for run in runs))
        for runs in zip(*rounds, strict=True)
    )
    yield "C12's own CPU time, s", cpu, None
    yield "Its growth beside 5,000 pods and 5,000 Workloads, %", 100 * (crowded_cpu / cpu - 1), 10
    yield "C12's peak memory beside them, MiB", crowded_memory, 200
    yield "Its growth, %", 100 * (crowded_memory / memory - 1), 10


def fleet(lab: Lab) -> Figures:
    with tempfile.TemporaryDirectory() as scratch:
        yield "A night's report, KiB", write_nights(Path(scratch), targets=20, nights=365), None
        runs = [passing("compare", scratch, "--html", f"{scratch}/index.html") for _ in range(3)]
        yield "The nightly page, MiB", Path(scratch, "index.html").stat().st_size / 2**20, None
    yield "compare --html on 20 targets by 365 nights, s", median(run.seconds for run in runs), 5
    yield "Its CPU time, s", median(run.cpu_seconds for run in runs), None
    yield "Its peak memory, MiB", max(run.peak_mib for run in runs), 200


def publish(lab: Lab) -> Figures:
    yield "Bounds missed in publishing", subprocess.run([sys.executable, HERE / "publish.py"]).returncode, 0


def check(lab: Lab) -> Figures:
    yield "Bounds missed by check", subprocess.run([sys.executable, HERE / "check.py"]).returncode, 0


def hardware(lab: Lab) -> Figures:
    yield "The report of 1,024 nodes, s", median(seconds_to_write(1024) for _ in range(3)), 5


SUITES: dict[str, Callable[[Lab], Figures]] = {
    suite.__name__: suite
    for suite in (whole, floor, commands, hosted, catalog, scale, fleet, publish, check, hardware)
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"default: {', '.join(SUITES)}")
    names = parser.parse_args().suites or list(SUITES)
    if unknown := set(names) - SUITES.keys():
        parser.error(f"no suite {unknown.pop()}; choose from {', '.join(SUITES)}")
    missed = 0
    with tempfile.TemporaryDirectory(prefix="mlc-") as state:
        os.environ["MLCONFORM_STATE"] = state
        for name in names:
            for what, value, most in SUITES[name](Lab()):
                over = most is not None and value > most
                bound = "" if most is None else f"  {'MISSED' if over else 'ok'}: at most {most:g}"
                print(f"{what:<60}{value:8.2f}{bound}", flush=True)
                missed += over
    return int(missed > 0)


sys.exit(main())
