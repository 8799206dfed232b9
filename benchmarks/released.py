"""Today's code beside the first release, in turns. It needs the repository's history."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import mean, median

from benchmarks.measure import ROUNDS, Figures, mlconform, passing, settle, spread
from harness.lab import PARTS, Lab
from harness.lab.selfcheck import write_variant

RELEASED = "c9169c6"
RELEASED_CASES = ("C1-C19", "C21-C25", "C30-C59")  # without C20
_ROOT = Path(__file__).parents[1]


@contextmanager
def _clone(commit: str) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="mlc-") as scratch:
        clone = Path(scratch, "clone")
        subprocess.run(["git", "clone", "--quiet", "--no-checkout", _ROOT, clone], check=True)
        subprocess.run(["git", "reset", "--quiet", "--hard", commit], cwd=clone, check=True)
        yield clone


def _seconds_of_a_clean_run(released: Sequence[str]) -> float:
    """The release has a rare false alarm, and a run that fails is no baseline."""
    for _ in range(3):
        settle()
        ran = mlconform("run", *RELEASED_CASES, "--target", "lab", "-n", "auto", program=released)
        if not ran.code:
            return ran.seconds
        print(*(f"{RELEASED}: {trouble}" for trouble in ran.troubles), sep="\n")
    sys.exit(f"{RELEASED} failed three times in a row.")


def catalog(lab: Lab) -> Figures:
    with _clone(RELEASED) as clone, lab.use(PARTS, say=print):
        subprocess.run([clone / "scripts/venv.sh", "requirements.lock"], check=True)
        released = ["env", f"MLCONFORM_STATE={clone.with_name('state')}", str(clone / ".venv/bin/mlconform")]
        # As a file, the target brings up no engine that the release did not have.
        ours = ("run", *RELEASED_CASES, "--target", str(write_variant(lab, {}, lab.folder / "variant")))
        before, now = [], []
        try:
            passing("lab", "up", program=released)
            for _ in range(ROUNDS):
                before.append(_seconds_of_a_clean_run(released))
                settle()
                now.append((parallel := passing(*ours, "-n", "auto")).seconds)
        finally:
            passing("lab", "down", program=released)
        yield f"The released cases at {RELEASED}, -n auto, s {spread(before)}", median(before), None
        yield f"The same today, s {spread(now)}", median(now), min(median(before), 180)
        serial = passing(*ours)
    yield "The same, one at a time, s", serial.seconds, None
    yield "Verdicts that differ between the two", len(set(parallel.verdicts) - set(serial.verdicts)), 0


def _to_the_first_verdict(commit: str) -> float:
    with _clone(commit) as clone:
        # pip's cache is under the first too.
        empty = {
            name: str(clone.with_name(name))
            for name in ("XDG_CACHE_HOME", "MLCONFORM_CACHE", "MLCONFORM_STATE")
        }
        command = [str(clone / "run_all.sh"), "C12", "--target", "lab"]
        settle()
        began = time.monotonic()
        with subprocess.Popen(
            command, cwd=clone, env=os.environ | empty, stdout=subprocess.PIPE, text=True
        ) as run:
            printed = [(time.monotonic() - began, line) for line in run.stdout or ()]
    if run.returncode:
        sys.exit("".join(line for _, line in printed))
    return next(at for at, line in printed if line.startswith("PASS"))


def first_run(lab: Lab) -> Figures:
    rounds = [[_to_the_first_verdict(commit) for commit in (RELEASED, "HEAD")] for _ in range(2)]
    before, now = zip(*rounds, strict=True)
    yield f"From a fresh clone of {RELEASED} to C12's verdict, s {spread(before)}", mean(before), None
    yield f"The same at HEAD, s {spread(now)}", mean(now), None
    # Both are mostly the Go compiler's time, so this is an aim and no bound.
    yield "  as a share of that (the aim is 0.75)", mean(now) / mean(before), None
