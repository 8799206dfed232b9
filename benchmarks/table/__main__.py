"""Times every command at a usual size and at ten times that, and prints the table of docs/performance.md."""

import argparse
import os
import tempfile
from pathlib import Path

from benchmarks.table import on_cluster, on_files, on_lab
from benchmarks.table.timing import Rows, Timed

GROUPS: dict[str, Rows] = {
    "files": on_files.rows,
    "plane": on_files.with_a_plane,
    "cluster": on_cluster.rows,
    "lab": on_lab.rows,
}
MOST_GROWTH = 12


def _timed(rows: Rows, times: int, seed: int) -> list[Timed]:
    with tempfile.TemporaryDirectory(prefix="mlc-") as folder:
        os.environ["MLCONFORM_STATE"] = f"{folder}/state"
        return list(rows(Path(folder), times, seed))


def _line(usual: Timed, large: Timed) -> str:
    figures = list(zip(usual.figures, large.figures, strict=True))
    growth = max(after / before for before, after in figures)
    cells = [f"{before:.1f} → {after:.1f}" for before, after in figures[:2]]
    cells += ["{:,.0f} → {:,.0f}".format(*figures[2]), f"{growth:.1f}"]
    missed = [f"{MOST_GROWTH} times the usual"] * (growth > MOST_GROWTH)
    missed += [f"{large.most} s"] * (large.figures[0] > large.most)
    missed += [f"{large.most_mib} MiB"] * (max(run.peak_mib for run in large.runs) > large.most_mib)
    line = " | ".join([f"| `{usual.command}`", usual.size, *cells])
    return f"{line} |" + "".join(f" MISSED: at most {bound}" for bound in missed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"default: {', '.join(GROUPS)}")
    parser.add_argument("--seed", type=int, default=7, help="of the inputs")
    given = parser.parse_args()
    if unknown := set(given.groups) - GROUPS.keys():
        parser.error(f"no group {unknown.pop()}; choose from {', '.join(GROUPS)}")
    print("| Command | Usual size | Wall, s | CPU, s | Memory, MiB | Growth |\n|---|---|---|---|---|---|")
    for name in given.groups or GROUPS:
        usual, large = (_timed(GROUPS[name], times, given.seed) for times in (1, 10))
        print(*map(_line, usual, large), sep="\n", flush=True)


main()
