"""Starts the components that run inside the cluster, at its start or onto one that is up."""

import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

from harness.lab.cluster.cluster import LabCluster, together
from harness.lab.supervisor.components import is_add_on, load_add_on
from harness.lab.supervisor.part import PartContext, Started


def installs(ctx: PartContext, names: Iterable[str]) -> list[Callable[[], object]]:
    return [partial(load_add_on(name).install, ctx) for name in names]


class AddOns:
    """Names come with those that they need before them."""

    def __init__(self, cluster: LabCluster) -> None:
        self._cluster = cluster
        self._lock = threading.Lock()
        self.running: dict[str, Started] = {}

    def start_with_the_cluster(self, names: Sequence[str]) -> None:
        # The CRDs come first: the garbage collector looks for new kinds only twice a minute.
        self._install_crds(names)
        self._cluster.launch_controllers()
        together([partial(self._start, names), self._cluster.wait_ready])

    def add(self, names: Sequence[str]) -> None:
        together(installs(self._cluster.ctx, [name for name in names if name not in self.running]))
        with self._lock:
            new = [name for name in names if name not in self.running]
            self._cluster.daemons.notice(self._install_crds(new))
            self._start(new)

    def _install_crds(self, names: Sequence[str]) -> set[str]:
        crds = [crd for name in names for crd in load_add_on(name).crds(self._cluster)]
        self._cluster.install_crds(crds)
        self._cluster.reached(f"{len(crds)} CRDs are established")
        return {crd["spec"]["group"] for crd in crds}

    def _start(self, names: Sequence[str]) -> None:
        starting: dict[str, Future[None]] = {}

        def start(name: str) -> None:
            for other in load_add_on(name).NEEDS:
                if other in starting:
                    starting[other].result()
                elif other != "cluster" and not is_add_on(other):
                    self._cluster.ctx.hold(other)
            self.running[name] = load_add_on(name).start(self._cluster)
            self._cluster.reached(f"{name} is ready")

        if names:
            self._cluster.ctx.say(f"Starting {', '.join(names)}")
        pool = ThreadPoolExecutor(max_workers=len(names) or 1)
        for name in names:
            starting[name] = pool.submit(start, name)
        pool.shutdown(wait=False)
        together(job.result for job in starting.values())
