"""The commands that ask a cluster, on a lab that also holds a made-up site."""

import json
import subprocess
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from benchmarks.measure import OURS, Measured, send_each, settle
from benchmarks.table.site import Site
from benchmarks.table.timing import ROUNDS, Timed, once, rounds
from harness.core.ownership.names import new_run_id
from harness.kube.labels import EXPIRES_LABEL, RUN_LABEL
from harness.lab import Lab
from harness.lab.cluster.api import (
    LabApi,
    LabApiError,
    Object,
    kube_object,
    path_of,
    path_to,
    timestamp,
    true_condition,
    until,
)
from harness.lab.cluster.pki import CONTEXT
from harness.lab.components.kueue.residents import KUEUE
from harness.lab.faults.tools import lab_api
from harness.lab.selfcheck import write_variant

# Neither a node with no kubelet nor its pods are to be given up while the commands run.
_PATIENT = {"cluster": {"node_grace": "10h"}, "kueue": {"waitForPodsReady": {"timeout": "10h"}}}
_SAME = "That cluster"


def rows(folder: Path, times: int, seed: int) -> Iterator[Timed]:
    lab, site = Lab(), Site(10 * times, seed)
    with lab.use(["cluster"]):
        for component, patch in _PATIENT.items():
            lab.control("cluster", f"{component}_config", patch=patch)
        waiting = _stage(api := lab_api(lab), site)
        on = "--target", write_variant(lab, {"cluster": {"namespace": "default"}}, folder)
        state, change, out = folder / "state.json", folder / "change.json", ("--out", folder / "run")
        change.write_text(json.dumps(site.change()))
        state.write_bytes(subprocess.run([*OURS, "export", *on], check=True, stdout=subprocess.PIPE).stdout)
        settle()
        runs = rounds("init", "--kubeconfig", lab.kubeconfig, "--context", CONTEXT, "--out", "-")
        yield Timed("init", f"A cluster of {site.size}", runs)
        yield Timed("doctor", _SAME, rounds("doctor", "C1-C25", *on))
        yield Timed("preview C12 --server", _SAME, rounds("preview", "C12", "--server", *on))
        yield Timed("export", _SAME, rounds("export", *on))
        yield Timed("explain JOB", _SAME, rounds("explain", f"job/{waiting['name']}", *on))
        yield Timed("explain", _SAME, rounds("explain", *on))
        yield Timed("explain --state", "Its export", rounds("explain", "--state", state))
        yield Timed(
            "plan", "That cluster; one queue's quota moves", rounds("plan", change, *on, codes=[0, 1]), 40
        )
        yield Timed("run C25", _SAME, rounds("run", "C25", *on, *out))
        yield Timed("run C12", _SAME, rounds("run", "C12", *on, *out))
        yield Timed(
            "sweep --yes", f"{_SAME}, and {20 * times} leftovers", [_sweep(api, times) for _ in range(ROUNDS)]
        )


def _running() -> Object:
    main = {"name": "main", "image": "example", "imageID": "", "ready": True, "restartCount": 0}
    return {
        "phase": "Running",
        "conditions": [true_condition(kind, kind) for kind in ("PodScheduled", "Ready")],
        "containerStatuses": [main | {"state": {"running": {"startedAt": timestamp()}}}],
    }


def _stage(api: LabApi, site: Site) -> Object:
    """Real Kueue admits what fits, and those pods are said to run. Gives the owner of a Workload that waits."""
    for obj in site.queues():
        api.create(obj)
    send_each(api.create, site.nodes())
    send_each(api.create, jobs := list(site.jobs()))

    def listed(api_version: str, kind: str) -> list[Object]:
        items = api.get(path_of(api_version, kind))["items"]
        ours = (one for one in items if one["metadata"]["namespace"].startswith("team-"))
        return [one | {"apiVersion": api_version, "kind": kind} for one in ours]

    def as_a_kubelet(pod: Object) -> None:
        if pod["metadata"].get("deletionTimestamp"):  # it was preempted
            with suppress(LabApiError):  # or has gone since
                api.request("DELETE", path_to(pod), {"gracePeriodSeconds": 0})
        elif pod["spec"].get("nodeName"):
            api.patch(f"{path_to(pod)}/status", {"status": _running()})

    def all_run() -> bool:
        settle()
        pods, workloads = listed("v1", "Pod"), listed(KUEUE, "Workload")
        moving = [
            one
            for one in pods
            if one["status"]["phase"] != "Running" or "deletionTimestamp" in one["metadata"]
        ]
        send_each(as_a_kubelet, moving)
        return not moving and sum("status" in one for one in workloads) == len(jobs)

    until("Kueue to admit all that fits", all_run, 1200)
    waiting = next(one for one in listed(KUEUE, "Workload") if "admission" not in one["status"])
    return dict(waiting["metadata"]["ownerReferences"][0])


def _sweep(api: LabApi, times: int) -> Measured:
    run = new_run_id()
    left = [kube_object("v1", "ConfigMap", f"mlc-{run}-{number}", "default") for number in range(20 * times)]
    for one in left:
        one["metadata"]["labels"] = {RUN_LABEL: run, EXPIRES_LABEL: str(int(time.time()) - 3600)}
    send_each(api.create, left)
    ran = once("sweep", "--yes", "--target", "lab")
    assert not api.find(path_to(left[-1]))
    return ran
