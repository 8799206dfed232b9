"""A node's trouble is told as the node's."""

from contextlib import contextmanager

import psutil
import pytest

from harness.lab.faults.tools import deadlines
from tests.kube.helpers import QUICK, run_id_of, traces_of, until_it_takes_pods


@contextmanager
def kubelet_frozen(lab, node):
    """The lab's own: it has this lab's log of that node open."""
    (kubelet,) = (
        process
        for process in psutil.process_iter(["name"])
        if process.info["name"] == "kubelet"
        and any(str(lab.folder) in file.path and node in file.path for file in process.open_files())
    )
    kubelet.suspend()
    try:
        yield
    finally:
        kubelet.resume()


@pytest.mark.lab
@pytest.mark.full
def test_a_silent_kubelet_is_named_and_its_terminating_pod_is_a_leftover(mlconform, lab, api):
    target = QUICK | deadlines(evict=15, delete=10, outage=5)
    running = mlconform.start(
        "run", "C12", target=target | {"timeouts": target["timeouts"] | {"request": 10}}
    )
    run_id = run_id_of(running)
    running.until("Inference reclaims its quota")
    pods = api.items("/api/v1/namespaces/default/pods", labelSelector="jobset.sigs.k8s.io/jobset-name")
    ((name, node),) = ((pod["metadata"]["name"], pod["spec"]["nodeName"]) for pod in pods)
    with kubelet_frozen(lab, node):
        ran = running.wait()
    swept = mlconform("sweep", "--yes", target=QUICK)
    # A kubelet that wakes may report NotReady for a while, and the next test shares its node.
    until_it_takes_pods(api, node)
    assert ran.code == 3, ran.output
    assert ran.case("C12")["reason"].startswith(
        f"Node {node} has stopped answering, so pod {name} is terminating"
    )
    (left,) = (item for item in ran.report["leftovers"] if item["name"] == name)
    assert left["kind"] == "Pod"
    assert left["reason"].startswith(f"node {node} has not reported that it stopped")
    assert traces_of(api, run_id) == [], swept.output
