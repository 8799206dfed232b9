"""The cluster cases together, beside somebody else's work."""

import json
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness.lab import Lab
from harness.lab.faults.cluster.kubernetes import no_garbage_collection
from harness.lab.faults.registry import find_fault
from harness.lab.faults.tools import admin, deadlines, existing, stopped, until
from harness.lab.selfcheck import try_fault
from tests.kube.helpers import QUICK, foreign_pod, run_id_of, traces_of, wait_running

pytestmark = pytest.mark.lab
NOT_PASSING = {"C1": "skip", "C16": "known", "C17": "known"}


def assert_as_expected(ran):
    assert {
        case["id"]: case["verdict"] for case in ran.report["cases"] if case["verdict"] != "pass"
    } == NOT_PASSING, ran.output
    assert all("https://github.com/" in ran.case(known)["reason"] for known in ("C16", "C17"))
    assert ran.code == 0, ran.output


def test_the_catalog_passes_and_never_touches_foreign_work(mlconform, lab, api):
    pod = foreign_pod(lab, "theirs", "production", labels={"kueue.x-k8s.io/queue-name": "training"})
    workloads = "/apis/kueue.x-k8s.io/v1beta2/namespaces/production/workloads"
    with existing(lab, pod):
        path = wait_running(api, pod)
        until("it to settle", lambda: "All pods reached readiness" in json.dumps(api.get(workloads)))
        before = api.get(path), api.get(workloads)["items"]
        ran = mlconform("run", "--target", "lab", "C1-C19", "C21-C25", "-n", "auto")
        assert (api.get(path), api.get(workloads)["items"]) == before
    assert_as_expected(ran)
    assert traces_of(api, ran.report["run_id"]) == []


@pytest.mark.full
def test_the_catalog_passes_on_the_previous_stack_and_with_torch(mlconform, tmp_path_factory):
    state = tmp_path_factory.mktemp("previous")
    previous = Lab(state / "lab")
    try:
        previous.up(["cluster"], stack="previous")
        ran = mlconform("run", "--target", "lab", "C1-C25", "-n", "auto", env={"MLCONFORM_STATE": str(state)})
        assert traces_of(admin(previous), ran.report["run_id"]) == []
    finally:
        previous.down()
    assert ran.report["target"]["versions"]["kueue"] == "0.17.8"
    assert_as_expected(ran)


@pytest.mark.full
def test_c1_cannot_pass_here_and_still_fails_under_its_fault(lab, tmp_path):
    trial = try_fault(lab, find_fault("C1", "no-device"), tmp_path)
    assert trial.outcome == "caught", trial.detail


@pytest.mark.full
def test_c7_tells_never_from_late(lab, tmp_path):
    assert "It came never" in try_fault(lab, find_fault("C7", "split-volumes"), tmp_path).detail


@pytest.mark.full
def test_c7_calls_a_write_late_that_only_a_new_mount_sees(mlconform, lab):
    volumes = Path(lab.started("cluster").info["volumes"])
    with lab.switch("cluster", "split-volumes"):
        running = mlconform.start("run", "C7", target=QUICK | deadlines(visible=6))
        running.until("One node's write shows")
        until("the write", lambda: list(volumes.glob("*/node-*/*/new/file")))
        (written,) = (file.parents[2] for file in volumes.glob("*/node-*/*/new/file"))
        (stale,) = set(written.parent.iterdir()) - {written}
        # The reader keeps the folder that it has mounted, as a client keeps its cache.
        stale.rename(stale.with_name("stale"))
        stale.symlink_to(written.name)
        case = running.wait().case("C7")
    assert case["verdict"] == "fail", case["reason"]
    assert "It came late" in case["reason"], case["reason"]


@pytest.mark.full
def test_an_eviction_that_keeps_its_quota_is_a_failure(mlconform, lab, api):
    running = mlconform.start("run", "C10", target=QUICK | deadlines(evict=5, quiet=5))
    run_id = run_id_of(running)
    running.until("Equal priority does not preempt")
    with stopped(lab, "jobset"):  # so nothing takes the evicted job's pod away
        until("the verdict's evidence", (running.out / "evidence/C10/objects.yaml").exists)
    case = running.wait().case("C10")
    assert case["verdict"] == "fail", case["reason"]
    assert case["failed_step"] == "Higher priority preempts", case["reason"]
    assert "Kueue to release the quota" in case["reason"]
    assert "Evicted=True" in case["reason"]
    assert traces_of(api, run_id) == []


@pytest.mark.full
def test_with_garbage_collection_off_teardown_removes_the_dependants_itself(lab, api, tmp_path):
    assert try_fault(lab, find_fault("C4", "no-garbage-collection"), tmp_path).outcome == "caught"
    assert traces_of(api, json.loads((tmp_path / "report.json").read_text())["run_id"]) == []


@pytest.mark.full
def test_teardown_removes_the_service_that_jobset_does_not_label(mlconform, lab, api):
    with contextmanager(no_garbage_collection)(lab):
        ran = mlconform("run", "C2", "C2[jobset]", target=QUICK)
        left = [path for path in traces_of(api, ran.report["run_id"]) if "/endpointslices/" not in path]
    assert ran.verdicts == {"C2": "pass", "C2[jobset]": "pass"}, ran.output
    assert left == []
