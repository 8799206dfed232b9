"""Times `mlconform check` against a bare script that has the same programs decide on the same objects.

As a module it is that script: `python -m benchmarks.check FILE`.
"""

import json
import ssl
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING, Any

import httpx
import psutil
import yaml

from harness.cli.platforms.plane_folder import private_plane
from harness.lab.cluster.api import kube_object, path_of
from harness.lab.plane import PrivatePlane

if TYPE_CHECKING:
    from benchmarks.measure import Figures

Object = dict[str, Any]
KUEUE, GPU, RELEASE = "kueue.x-k8s.io/v1beta2", "nvidia.com/gpu", "0.19"
OURS = (sys.executable, "-m", "harness")
SETTINGS = {
    "apiVersion": f"config.{KUEUE}",
    "integrations": {"frameworks": ["batch/job"]},
    "controller": {"groupKindConcurrency": {"Job.batch": 5, "Workload.kueue.x-k8s.io": 5}},
    "featureGates": {"DisableWaitForPodsReady": True},
}


def team(name: str, accelerators: int) -> list[Object]:
    """A queue in the one cohort."""
    quotas = {"cpu": 10_000, "memory": "100Ti", GPU: accelerators}
    rows = [{"name": resource, "nominalQuota": quota} for resource, quota in quotas.items()]
    spec = {
        "namespaceSelector": {},
        "cohortName": "all",
        "preemption": {"reclaimWithinCohort": "Any"},
        "resourceGroups": [
            {"coveredResources": list(quotas), "flavors": [{"name": "gpu", "resources": rows}]}
        ],
    }
    return [
        kube_object("v1", "Namespace", name),
        kube_object(KUEUE, "ClusterQueue", name, spec=spec),
        kube_object(KUEUE, "LocalQueue", name, name, spec={"clusterQueue": name}),
    ]


def pod(accelerators: int) -> Object:
    limits = {"cpu": 4 * accelerators, GPU: accelerators}
    container = {"name": "main", "image": "example", "resources": {"limits": limits}}
    return {"spec": {"restartPolicy": "Never", "containers": [container]}}


def setup(queues: int, jobs: int, nodes: int) -> Iterator[Object]:
    """Each queue's jobs come in up to four shapes, and all fit at once."""
    yield kube_object(KUEUE, "ResourceFlavor", "gpu", spec={"nodeLabels": {"pool": "gpu"}})
    for number in range(queues):
        yield from team(f"team-{number}", 8 * max(nodes, jobs) // queues)
    for number in range(jobs):
        home, shape = f"team-{number % queues}", number // queues % 4
        job = kube_object("batch/v1", "Job", f"job-{number}", home)
        job["metadata"]["labels"] = {"kueue.x-k8s.io/queue-name": home}
        yield job | {"spec": {"parallelism": 1 + shape % 2, "template": pod(2 + shape // 2 * 2)}}
    for number in range(nodes):
        room = {"cpu": "96", "memory": "1Ti", "pods": "110", GPU: "8"}
        node = kube_object("v1", "Node", f"node-{number}", status={"allocatable": room})
        node["metadata"]["labels"] = {"pool": "gpu"}
        yield node


@contextmanager
def bare_plane(
    restored: Sequence[Object], *, scheduler: bool = False
) -> Iterator[tuple[PrivatePlane, httpx.Client]]:
    with private_plane(RELEASE, lambda _: None) as plane:
        plane.launch((), ())
        plane.restore(restored)
        plane.wait_for_server()
        plane.launch_operators("mlconform.dev/stand-in")
        if scheduler:
            plane.launch_scheduler()
        assert not plane.start_kueue(SETTINGS)
        tls = ssl.create_default_context(cafile=plane.kubeconfig.with_name("ca.crt"))
        tls.load_cert_chain(plane.kubeconfig.with_name("admin.pem"))
        server = json.loads(plane.kubeconfig.read_text())["clusters"][0]["cluster"]["server"]
        with httpx.Client(base_url=server, verify=tls, trust_env=False, timeout=600) as http:
            yield plane, http


def watch_until(http: httpx.Client, kind: str, enough: Callable[[Object], object]) -> None:
    with http.stream("GET", path_of(KUEUE, kind), params={"watch": "true"}) as events:
        assert any(enough(json.loads(line)["object"]) for line in events.iter_lines())


def floor(file: Path) -> None:
    objects = list(yaml.load_all(file.read_text(), yaml.CSafeLoader))
    jobs, admitted = sum(one["kind"] == "Job" for one in objects), set()

    def all_admitted(workload: Object) -> bool:
        if workload.get("status", {}).get("admission"):
            admitted.add(workload["metadata"]["uid"])
        return len(admitted) == jobs

    def create(one: Object) -> None:
        http.post(
            path_of(one["apiVersion"], one["kind"], one["metadata"].get("namespace")), json=one
        ).raise_for_status()

    nodes = [one for one in objects if one["kind"] == "Node"]
    with bare_plane(nodes, scheduler=True) as (_, http), ThreadPoolExecutor(8) as pool:
        for kind in ("Namespace", "ResourceFlavor", "ClusterQueue", "LocalQueue", "Job"):
            list(pool.map(create, (one for one in objects if one["kind"] == kind)))
        watch_until(http, "Workload", all_admitted)


def run(command: Sequence[str | Path], expected: int = 0) -> tuple[float, float]:
    """Its seconds, and the most MiB that it and its programs held together."""
    began, most = time.monotonic(), 0
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while True:
            with suppress(psutil.Error):
                most = max(
                    most, sum(one.memory_info().rss for one in (process, *process.children(recursive=True)))
                )
            with suppress(psutil.TimeoutExpired):
                code = process.wait(0.25)
                break
    assert code == expected, f"{command} exited {code}"
    return time.monotonic() - began, most / 2**20


def against_floor(
    what: str,
    ours: Sequence[str | Path],
    bare: Sequence[str | Path],
    aim: float,
    rounds: int,
    expected: int = 0,
) -> "Figures":
    pairs = [(run(bare), run(ours, expected)) for _ in range(rounds)]
    least, seconds = (median(pair[side][0] for pair in pairs) for side in (0, 1))
    yield f"The floor of {what}, s", least, None
    yield f"{what}, s", seconds, aim
    yield "As a multiple of the floor", seconds / least, 1.5
    yield "Its peak memory with its programs, MiB", max(pair[1][1] for pair in pairs), 2048


def figures(
    sizes: Sequence[tuple[int, int, int, float]] = ((10, 10, 10, 8), (100, 1000, 1000, 60)), rounds: int = 3
) -> "Figures":
    with tempfile.TemporaryDirectory() as folder:
        file, out = Path(folder, "setup.yaml"), Path(folder, "out")

        def write(*size: int) -> None:
            file.write_text(yaml.dump_all(setup(*size), Dumper=yaml.CSafeDumper))

        write(1, 1, 1)
        run([*OURS, "check", file])  # fills the cache
        for queues, jobs, nodes, aim in sizes:
            write(queues, jobs, nodes)
            what = f"check on {queues} queues, {jobs} jobs and {nodes} nodes"
            yield from against_floor(
                what, [*OURS, "check", file], [sys.executable, "-m", __name__, file], aim, rounds
            )
        bound = None
        for queues in (sizes[-1][0], 10 * sizes[-1][0]):
            write(queues, queues, 0)
            seconds = run([*OURS, "check", "--static", file, "--out", out])[0]
            yield f"check --static --out on {queues} queues in one cohort, s", seconds, bound
            bound = 12 * seconds


if __name__ == "__main__":
    floor(Path(sys.argv[1]))
