"""Times `mlconform plan` against a bare script that restores the same state and applies the same change.

As a module it is that script: `python -m benchmarks.plan STATE CHANGE`.
"""

import json
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

from benchmarks.check import GPU, KUEUE, OURS, Object, against_floor, bare_plane, pod, run, team, watch_until
from harness.lab.cluster.api import kube_object, path_to

if TYPE_CHECKING:
    from benchmarks.measure import Figures

_MERGE = {"Content-Type": "application/merge-patch+json"}
_EACH = 4  # accelerators that a job asks for


def _workload(number: int, home: str, *, running: bool) -> Object:
    time = f"2026-01-01T{number // 3600:02}:{number // 60 % 60:02}:{number % 60:02}Z"
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": f"job-{number}", "uid": str(uuid4())}
    spec = {
        "queueName": home,
        "priority": 0,
        "podSets": [{"name": "main", "count": 1, "template": pod(_EACH)}],
    }
    workload = kube_object(KUEUE, "Workload", f"job-{number}", home, spec=spec)
    workload["metadata"] |= {"uid": str(uuid4()), "creationTimestamp": time, "ownerReferences": [owner]}
    usage = {"cpu": str(4 * _EACH), GPU: str(_EACH)}
    pods = {"name": "main", "count": 1, "flavors": dict.fromkeys(usage, "gpu"), "resourceUsage": usage}
    told = {"status": "True", "message": "", "lastTransitionTime": time}
    status = {
        "admission": {"clusterQueue": home, "podSetAssignments": [pods]},
        "conditions": [told | {"type": kind, "reason": kind} for kind in ("QuotaReserved", "Admitted")],
    }
    return workload | ({"status": status} if running else {})


def state(queues: int, jobs: int) -> Iterator[Object]:
    """Every queue is full, and has one job waiting."""
    yield kube_object(KUEUE, "ResourceFlavor", "gpu")
    for number in range(queues):
        yield from team(f"team-{number}", _EACH * (jobs // queues - 1))
    for number in range(jobs):
        yield _workload(number, f"team-{number % queues}", running=number < jobs - queues)


def change(queues: int, jobs: int) -> list[Object]:
    """One job's worth of quota moves, so one job is evicted and one starts."""
    return [
        team(name, _EACH * (jobs // queues - 1 + more))[1] for name, more in (("team-0", -1), ("team-1", 1))
    ]


def floor(state_file: Path, change_file: Path) -> None:
    objects, active = json.loads(state_file.read_text()), set()
    for one in objects:
        one["metadata"] |= {"ownerReferences": None, "labels": {"mlconform.dev/stand-in": "restored"}}
    waiting = [one for one in objects if one["kind"] == "Workload" and "status" not in one]
    undecided = {one["metadata"]["name"] for one in waiting}

    def all_active(queue: Object) -> bool:
        active.update([queue["metadata"]["name"]] * bool(queue.get("status", {}).get("conditions")))
        return len(active) == len(waiting)

    def all_decided(workload: Object) -> bool:
        undecided.difference_update([workload["metadata"]["name"]] * bool(workload.get("status")))
        return not undecided

    def has_started(workload: Object) -> bool:
        status = workload.get("status", {})
        if status.get("admission") and any(one["type"] == "Evicted" for one in status["conditions"]):
            patch: Object = {"status": {"admission": None, "conditions": []}}
            http.patch(f"{path_to(workload)}/status", json=patch, headers=_MERGE).raise_for_status()
        return bool(status.get("admission")) and workload["metadata"]["uid"] == waiting[1]["metadata"]["uid"]

    with bare_plane([one for one in objects if one["kind"] != "Workload" or "status" in one]) as (
        plane,
        http,
    ):
        watch_until(http, "ClusterQueue", all_active)
        plane.restore(waiting)
        watch_until(http, "Workload", all_decided)
        for queue in json.loads(change_file.read_text()):
            http.patch(path_to(queue), json=queue, headers=_MERGE).raise_for_status()
        watch_until(http, "Workload", has_started)


def figures(
    sizes: Sequence[tuple[int, int, float]] = ((10, 100, 12), (100, 1000, 40)), rounds: int = 3
) -> "Figures":
    with tempfile.TemporaryDirectory() as folder:
        files = Path(folder, "state.json"), Path(folder, "change.json")
        ours: list[str | Path] = [*OURS, "plan", "--state", *files]

        def write(*size: int) -> None:
            for file, objects in zip(files, (state(*size), change(*size)), strict=True):
                file.write_text(json.dumps(list(objects)))

        write(2, 6)
        run(ours, 1)  # fills the cache
        for queues, jobs, aim in sizes:
            write(queues, jobs)
            bare: list[str | Path] = [sys.executable, "-m", __name__, *files]
            yield from against_floor(
                f"plan on {queues} queues and {jobs} jobs", ours, bare, aim, rounds, expected=1
            )


if __name__ == "__main__":
    floor(*map(Path, sys.argv[1:]))
