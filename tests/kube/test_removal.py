"""Teardown hurries a pod that has ended, never one that still runs, and reads no more than it must."""

import threading

import pytest

from harness.core.ownership.ledger import Ledger
from harness.core.ownership.names import new_run_id
from harness.core.run import Run
from harness.core.target import load_target
from harness.kube.api.client import KubeError
from harness.kube.api.watch import Watch
from harness.kube.case.run_scope import RunScope, entry_for
from harness.kube.cleanup import bucket_folders
from harness.kube.driver import ClusterDriver
from harness.kube.labels import RUN_LABEL
from harness.kube.objects import name_of
from harness.lab.cluster.api import kube_object, path_to
from harness.lab.faults.tools import deadlines, until
from harness.lab.selfcheck import write_variant
from tests.kube.helpers import foreign_pod, wait_running

pytestmark = pytest.mark.lab
PODS = "/api/v1/namespaces/default/pods"
JOBS = "/apis/batch/v1/namespaces/default/jobs"
WORKLOADS = "/apis/kueue.x-k8s.io/v1beta2/namespaces/default/workloads"


@pytest.mark.parametrize("allowed", [True, pytest.param(False, marks=pytest.mark.full)])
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
        driver.remove(entry_for(api, path, pod))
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
    run_id, entries = new_run_id(), []
    for name in ("free", "held", "last"):
        template = {"spec": foreign_pod(lab, name)["spec"] | {"restartPolicy": "Never"}}
        job = kube_object("batch/v1", "Job", f"{name}-{run_id}", "default", spec={"template": template})
        job["metadata"]["labels"] = {RUN_LABEL: run_id, "kueue.x-k8s.io/queue-name": "nowhere"}
        entries.append(entry_for(api, path_to(api.send("POST", JOBS, job)), job))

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
        problems = {job.name: problem for job, problem in driver.remove_all(entries) if problem}
        assert list(map(name_of, workloads())) == [name_of(held)]
    finally:
        api.send("PATCH", path_to(held), {"metadata": {"finalizers": None}})
    assert list(problems) == [f"held-{run_id}"]
    assert f"example.com/audit holds it, so Workload {name_of(held)} is still" in problems[f"held-{run_id}"]
    assert scans == []


def test_each_wave_is_gone_before_the_next_is_deleted(lab, api, monkeypatch, tmp_path):
    target, run_id, cleared = load_target(lab.target_file), new_run_id(), []
    driver, ledger = ClusterDriver(target), Ledger(run_id, tmp_path)
    monkeypatch.setattr(bucket_folders, "clear_bucket_folder", lambda *folder: cleared.append(folder))
    scope = RunScope(driver.client, Run(run_id, target, ledger, tmp_path))
    scope.create(scope.render("namespace", scope.namespace))
    inside = [
        kube_object("v1", "ServiceAccount", scope.run_name, scope.namespace),  # no operator declares it
        kube_object("v1", "ConfigMap", scope.run_name, scope.namespace, data={"bucket": "a folder"}),
        kube_object("coordination.k8s.io/v1", "Lease", scope.run_name, scope.namespace),
    ]
    for one in inside:
        one["metadata"]["labels"] = scope.labels
        scope.create(one)

    waiting, order = ledger.outstanding(), []
    for entry, problem in driver.remove_all(list(waiting)):
        assert problem is None
        assert api.get(entry.ref["path"]) is None
        order.append(entry.kind)
        waiting.remove(entry)
        for later in waiting:
            assert "deletionTimestamp" not in api.get(later.ref["path"])["metadata"]
    assert order == ["ServiceAccount", "ConfigMap", "Lease", "Namespace"]
    assert len(cleared) == 1


def test_a_retry_finds_the_runs_namespace_still_there(mlconform, api):
    misspelt = {"cluster": {"patches": {"TrainJob": {"spec": {"suspnd": True}}}}}
    case = mlconform("run", "C2", "--retry", "1", target=misspelt).case("C2")
    assert len(case["earlier_tries"]) == 1
    assert "suspnd" in case["earlier_tries"][0]["reason"]
    assert "suspnd" in case["reason"]
