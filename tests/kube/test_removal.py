"""Teardown hurries a pod that has ended, never one that still runs, and reads no more than it must."""

import threading

import pytest

from harness.core.ownership.names import new_run_id
from harness.core.target import load_target
from harness.kube.api.client import KubeError
from harness.kube.api.watch import Watch
from harness.kube.case.run_scope import thing_for
from harness.kube.driver import ClusterDriver
from harness.kube.labels import RUN_LABEL
from harness.kube.objects import name_of
from harness.lab.cluster.api import path_to, thing
from harness.lab.faults.tools import deadlines, until
from harness.lab.selfcheck import write_variant
from tests.kube.helpers import foreign_pod, wait_running

pytestmark = pytest.mark.lab
PODS = "/api/v1/namespaces/default/pods"
JOBS = "/apis/batch/v1/namespaces/default/jobs"
WORKLOADS = "/apis/kueue.x-k8s.io/v1beta2/namespaces/default/workloads"


@pytest.mark.parametrize("allowed", [True, False])
def test_a_pod_that_is_slow_to_stop_is_gone_only_after_it_has_stopped(lab, api, monkeypatch, allowed):
    run_id = new_run_id()
    pod = foreign_pod(lab, f"slow-{run_id}", accelerators=0, labels={RUN_LABEL: run_id})
    pod["spec"]["containers"][0]["command"][-1] = "trap 'sleep 3; exit 7' TERM; sleep 3600 & wait"
    api.send("POST", PODS, pod)
    path = wait_running(api, pod)
    driver, phases_when_hurried = ClusterDriver(load_target(lab.target_file)), []
    send = driver.client.send

    def noting(method, to, body=None, **query):
        if body and "gracePeriodSeconds" in body:
            phases_when_hurried.append((api.get(path) or {"status": {"phase": "gone"}})["status"]["phase"])
            if not allowed:
                raise KubeError("DELETE", 400, "a policy forbids it")
        return send(method, to, body, **query)

    monkeypatch.setattr(driver.client, "send", noting)
    watch = Watch(api, threading.Condition(), PODS, {"labelSelector": f"{RUN_LABEL}={run_id}"})
    try:
        driver.remove(thing_for(api, path, pod))
        assert api.get(path) is None
        until("the watch to catch up", lambda: not watch.live)
    finally:
        watch.close()
    (last,) = watch.seen.values()
    assert last["status"]["containerStatuses"][0]["state"]["terminated"]["exitCode"] == 7
    assert phases_when_hurried in (["Failed"], ["gone"], [])  # the kubelet may be quicker


def test_workloads_are_seen_gone_without_a_scan_and_a_held_one_is_blamed_on_its_job(
    lab, api, monkeypatch, tmp_path
):
    run_id, things = new_run_id(), []
    for name in ("free", "held", "last"):
        template = {"spec": foreign_pod(lab, name)["spec"] | {"restartPolicy": "Never"}}
        job = thing("batch/v1", "Job", f"{name}-{run_id}", "default", spec={"template": template})
        job["metadata"]["labels"] = {RUN_LABEL: run_id, "kueue.x-k8s.io/queue-name": "nowhere"}
        things.append(thing_for(api, path_to(api.send("POST", JOBS, job)), job))

    def workloads():
        return [one for one in api.items(WORKLOADS) if run_id in name_of(one)]

    until("the Workloads", lambda: len(workloads()) == 3)
    (held,) = (one for one in workloads() if "held" in name_of(one))
    api.send("PATCH", path_to(held), {"metadata": {"finalizers": ["example.com/audit"]}})
    driver, scans = ClusterDriver(load_target(write_variant(lab, deadlines(delete=4), tmp_path))), []
    send = driver.client.send

    def noting(method, to, body=None, **query):
        if to == WORKLOADS and query.keys().isdisjoint({"fieldSelector", "resourceVersion"}):
            scans.append(query)
        return send(method, to, body, **query)

    monkeypatch.setattr(driver.client, "send", noting)
    try:
        problems = {job.name: problem for job, problem in driver.remove_all(things) if problem}
        assert list(map(name_of, workloads())) == [name_of(held)]
    finally:
        api.send("PATCH", path_to(held), {"metadata": {"finalizers": None}})
    assert list(problems) == [f"held-{run_id}"]
    assert f"example.com/audit holds it, so Workload {name_of(held)} is still" in problems[f"held-{run_id}"]
    assert scans == []
