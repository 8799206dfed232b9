"""Runs C12 many times on the lab: one at a time, in parallel, under CPU load, and half of them on sites.

Exits 1 unless every run passes, the cluster ends as it began, and no site's bystanders were disturbed.
"""

import argparse
import os
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from benchmarks.measure import mlconform
from harness.core.target.cluster import ClusterSection
from harness.kube.cleanup.strays import storable_kinds
from harness.kube.operator import routes_for
from harness.lab import Lab
from harness.lab.faults.tools import admin
from harness.lab.sites import bystanders

SITES = ("shared", "fair", "cloud", "mesh")  # on the others, C12 skips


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
        # A kubelet may write its first heartbeat after its node is Ready, and so after the first listing.
        if obj["metadata"].get("namespace") != "kube-node-lease"
    }


def batch(
    lab: Lab, title: str, count: int, workers: int, *, watched: bool = False
) -> tuple[list[str], list[str]]:
    """The verdicts, and what was left behind or disturbed."""
    before = contents(lab)
    # The watch submits Workloads of its own, so it must end before the second listing.
    with bystanders.watching(lab) if watched else nullcontext(list[str]()) as disturbances:
        ran = mlconform(
            "run", "C12", "--target", "lab", "--repeat", str(count), "-n", str(min(workers, count))
        )
    print(f"{count} {title}: {ran.seconds:.0f} s", *ran.troubles, sep="\n", flush=True)
    return [verdict for _, verdict in ran.verdicts], [*sorted(contents(lab) - before), *disturbances]


def soak(runs: int) -> bool:
    alone, loaded, on_a_site = max(1, runs // 40), max(2, runs // 10), runs // (2 * len(SITES))
    lab = Lab()
    with lab.use(["cluster"], say=print):
        batches = [
            batch(lab, "one at a time", alone, 1),
            batch(lab, "in parallel", runs - alone - loaded - on_a_site * len(SITES), 6),
        ]
        with cpu_load(os.cpu_count() or 1):
            batches.append(batch(lab, "in parallel, with a busy process for every core", loaded, 4))
        for site in SITES if on_a_site else ():
            with lab.site(site):
                batches.append(batch(lab, f"in parallel on the site {site}", on_a_site, 6, watched=True))
    verdicts = Counter(verdict for some, _ in batches for verdict in some)
    left = [name for _, names in batches for name in names]
    counts = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.items())
    print(f"{runs} runs: {counts}; {len(left)} left behind or disturbed", *left, sep="\n")
    return verdicts == Counter({"pass": runs}) and not left


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200, help="at least 4")
    sys.exit(not soak(max(4, parser.parse_args().runs)))
