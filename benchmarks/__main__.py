"""Measures the harness on a lab of its own. Run it on an idle machine. Exits 1 only if a suite broke."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from statistics import median

from benchmarks.check import figures as check_figures
from benchmarks.explain import explain
from benchmarks.measure import ROUNDS, Figures, mlconform, passing, settle
from benchmarks.plan import figures as plan_figures
from benchmarks.scale import growth, scale
from benchmarks.whole_command import floor
from harness.lab import Lab
from harness.lab.selfcheck import write_variant
from harness.lab.supervisor.part import PARTS


def whole(lab: Lab) -> Figures:
    with lab.use(["cluster"], say=print):  # warms the cache
        pass
    yield (
        "C12 with the lab's start and stop, s",
        median(passing("run", "C12", "--target", "lab").seconds for _ in range(3)),
        45,
    )


def commands(lab: Lab) -> Figures:
    with lab.use(PARTS, say=print):
        settle()
        for arguments in (["--help"], ["list"], ["doctor", "--target", "lab"]):
            yield f"{arguments[0]}, s", median(passing(*arguments).seconds for _ in range(ROUNDS)), 1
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


def publish(lab: Lab) -> Figures:
    subprocess.run([sys.executable, Path(__file__).with_name("publish.py")], check=True)
    yield from ()  # It prints a table of its own.


def check(lab: Lab) -> Figures:
    return check_figures()


def plan(lab: Lab) -> Figures:
    return plan_figures()


SUITES: dict[str, Callable[[Lab], Figures]] = {
    suite.__name__: suite
    for suite in (
        whole,
        floor,
        commands,
        hosted,
        scale,
        growth,
        publish,
        check,
        plan,
        explain,
    )
}


def reports(suite: str) -> bool:
    """Whether it ran to its end. A missed bound is only printed, since a machine's speed varies."""
    began = time.monotonic()
    try:
        for what, value, most in SUITES[suite](Lab()):
            bound = "" if most is None else f"  {'MISSED' if value > most else 'ok'}: at most {most:.4g}"
            print(f"{what:<70}{value:8.2f}{bound}", flush=True)
    except Exception:
        traceback.print_exc()
        return False
    print(f"The suite {suite} took {time.monotonic() - began:.0f} s", flush=True)
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"default: {', '.join(SUITES)}")
    names = parser.parse_args().suites or list(SUITES)
    if unknown := set(names) - SUITES.keys():
        parser.error(f"no suite {unknown.pop()}; choose from {', '.join(SUITES)}")
    with tempfile.TemporaryDirectory(prefix="mlc-") as state:
        os.environ["MLCONFORM_STATE"] = state
        broken = [name for name in names if not reports(name)]
    if broken:
        sys.exit(f"These suites broke: {', '.join(broken)}")


main()
