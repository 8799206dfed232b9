"""Runs C12 many times on the lab: one at a time, in parallel, and in parallel under CPU load.

Exits 1 unless every run passes and the cluster ends as it began.
"""

import argparse
import os
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from benchmarks.measure import mlconform
from harness.core.target.cluster import ClusterSection
from harness.kube.cleanup.strays import storable_kinds
from harness.kube.operator import routes_for
from harness.lab import Lab
from harness.lab.faults.tools import admin


@contextmanager
def cpu_load(processes: int) -> Iterator[None]:
    spin = "import os\nparent = os.getppid()\nwhile os.getppid() == parent: pass"
    burners = [subprocess.Popen([sys.executable, "-c", spin]) for _ in range(processes)]
    try:
        yield
    finally:
        for burner in burners:
            burner.kill()
            burner.wait()


def contents(lab: Lab) -> set[str]:
    api = admin(lab)
    routes = routes_for(ClusterSection.model_construct(), api)
    return {
        f"{kind} {obj['metadata']['name']}"
        for kind in storable_kinds(routes, [])
        for obj in api.items(routes.path(kind))
        # A kubelet may write its first heartbeat after its node is Ready, and so after the first look.
        if obj["metadata"].get("namespace") != "kube-node-lease"
    }


def soak(runs: int) -> bool:
    alone, loaded = max(1, runs // 40), max(2, runs // 10)
    phases = [("one at a time", alone, 1, 0), ("in parallel", runs - alone - loaded, 6, 0)]
    phases.append(("in parallel, with a busy process for every core", loaded, 4, os.cpu_count() or 1))
    verdicts: Counter[str] = Counter()
    lab = Lab()
    with lab.use(["cluster"], say=print):
        before = contents(lab)
        for title, count, workers, burners in phases:
            with cpu_load(burners):
                ran = mlconform(
                    "run", "C12", "--target", "lab", "--repeat", str(count), "-n", str(min(workers, count))
                )
            verdicts.update(verdict for _, verdict in ran.verdicts)
            print(f"{count} {title}: {ran.seconds:.0f} s", *ran.troubles, sep="\n", flush=True)
        left = contents(lab) - before
    print(
        f"{runs} runs: {', '.join(f'{n} {verdict}' for verdict, n in verdicts.items())}; {len(left)} left behind",
        *left,
    )
    return verdicts == Counter({"pass": runs}) and not left


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200, help="at least 4")
    sys.exit(not soak(max(4, parser.parse_args().runs)))
