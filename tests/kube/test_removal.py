"""Teardown hurries a pod that has ended, and never one that still runs."""

import threading

import pytest

from harness.core.ownership.names import new_run_id
from harness.core.target import load_target
from harness.kube.api.client import KubeError
from harness.kube.api.watch import Watch
from harness.kube.case.run_scope import thing_for
from harness.kube.driver import ClusterDriver
from harness.kube.labels import RUN_LABEL
from harness.lab.faults.tools import until
from tests.kube.helpers import foreign_pod, wait_running

pytestmark = pytest.mark.lab
PODS = "/api/v1/namespaces/default/pods"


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
