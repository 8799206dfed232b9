"""The cluster cases together, beside somebody else's work."""

import json
import re
import subprocess
from pathlib import Path

import pytest
import yaml

from harness.core import paths
from harness.core.cases.catalog import load_catalog
from harness.kube.objects import missing_fields
from harness.lab import Lab
from harness.lab.faults.registry import find_fault
from harness.lab.faults.tools import admin, deadlines, existing, stopped, until
from harness.lab.install.programs import python_env
from harness.lab.selfcheck import try_fault
from tests.kube.helpers import QUICK, foreign_pod, run_id_of, traces_of, wait_running

pytestmark = pytest.mark.lab
CASES = {spec.id: spec for spec in load_catalog([paths.CASES]) if "cluster" in spec.sections}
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
    assert ran.report["target"]["versions"]["kueue"] == "0.17.0"
    assert_as_expected(ran)


@pytest.mark.full
def test_c1_cannot_pass_here_and_still_fails_under_its_fault(lab, tmp_path):
    trial = try_fault(lab, find_fault("C1", "no-device"), tmp_path)
    assert trial.outcome == "caught", trial.detail


def test_c7_tells_never_from_late(lab, tmp_path):
    assert "It came never" in try_fault(lab, find_fault("C7", "split-volumes"), tmp_path).detail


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
    assert (case["verdict"], "It came late" in case["reason"]) == ("fail", True), case["reason"]


def test_an_eviction_that_keeps_its_quota_is_a_failure(mlconform, lab, api):
    running = mlconform.start("run", "C10", target=QUICK | deadlines(evict=5, quiet=5))
    run_id = run_id_of(running)
    running.until("Equal priority does not preempt")
    with stopped(lab, "jobset"):  # so nothing takes the evicted job's pod away
        until("the verdict's evidence", (running.out / "evidence/C10/objects.yaml").exists)
    case = running.wait().case("C10")
    assert (case["verdict"], case["failed_step"]) == ("fail", "Higher priority preempts"), case["reason"]
    assert "Kueue to release the quota" in case["reason"]
    assert "Evicted=True" in case["reason"]
    assert traces_of(api, run_id) == []


def test_with_garbage_collection_off_teardown_removes_the_dependants_itself(lab, api, tmp_path):
    assert try_fault(lab, find_fault("C4", "no-garbage-collection"), tmp_path).outcome == "caught"
    assert traces_of(api, json.loads((tmp_path / "report.json").read_text())["run_id"]) == []


@pytest.fixture(scope="module")
def previewed(module_mlconform, lab_with):
    lab_with("cluster")
    ran = module_mlconform("preview", "C1-C25", "--server", "--target", "lab")
    assert ran.code == 0, ran.stderr
    parts = ("\n" + ran.stdout).split("\n# C")[1:]
    return {"C" + part.partition(":")[0]: list(yaml.safe_load_all(part.partition("\n")[2])) for part in parts}


def test_a_preview_creates_nothing(previewed, api):
    assert traces_of(api, previewed["C12"][0]["metadata"]["labels"]["mlconform.dev/run"]) == []


def test_the_newer_cases_can_be_previewed_too(mlconform, lab):
    ran = mlconform("preview", "C26", "C27", "C28", "nodes", "--target", "lab")
    assert (ran.code, len(re.findall(r"(?m)^# C[0-9]+: ", ran.stdout))) == (0, 11), ran.stderr


def test_each_case_declares_exactly_what_it_submits(previewed):
    for case_id, spec in ((case_id, CASES[case_id]) for case_id in previewed):
        own = {obj["kind"] for obj in previewed[case_id]} - {"Namespace", "Lease", "PriorityClass"}
        assert own == {kind.split()[0] for kind in spec.creates}, case_id


def test_a_preview_shows_what_a_run_submits(previewed, mlconform):
    ran = mlconform(
        "run", "C8", target={"limits": {"C8": {"time_to_start": {"max": 0}}}}
    )  # failing keeps the evidence

    def anonymous(objects):
        labels = objects[0]["metadata"]["labels"]
        text = json.dumps(objects)
        for key in ("run", "case", "expires"):
            text = text.replace(labels[f"mlconform.dev/{key}"], key)
        return json.loads(text)

    submitted = list(yaml.safe_load_all((ran.out / "evidence/C8/submitted.yaml").read_text()))
    shown = [obj for obj in previewed["C8"] if "mlconform.dev/case" in obj["metadata"]["labels"]]
    assert anonymous(submitted) == anonymous(shown)


def test_a_server_side_preview_refuses_a_bad_field(mlconform):
    ran = mlconform(
        "preview", "C2", "--server", target={"cluster": {"patches": {"TrainJob": {"spec": {"nope": 1}}}}}
    )
    assert (ran.code, 'unknown field "spec.nope"' in ran.stderr) == (1, True)


def test_only_c17_sends_an_empty_or_false_value(previewed):
    def empties(value, key=""):
        if isinstance(value, dict | list) and value:
            items = value.items() if isinstance(value, dict) else ((key, item) for item in value)
            return {found for name, item in items for found in empties(item, name)}
        return {key} if value in ("", [], {}, None) or value is False else set()

    # `restricted` demands the first, and the second's presence is what turns the rendezvous on.
    found = {
        case: empties(objects) - {"allowPrivilegeEscalation", "torch"}
        for case, objects in previewed.items()
        if objects
    }
    assert {case: keys for case, keys in found.items() if keys} == {"C17": {"value", "readOnly"}}


def test_every_pod_yields_to_production_and_has_a_deadline(previewed):
    def pod_specs(value):
        if isinstance(value, dict) and "image" in json.dumps(value.get("containers")):
            return [value]
        items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else []
        return [spec for item in items for spec in pod_specs(item)]

    for objects in filter(None, previewed.values()):
        (priority,) = (obj for obj in objects if obj["kind"] == "PriorityClass")
        assert (priority["value"], priority["preemptionPolicy"]) == (-1, "Never")
        for obj in objects:
            for spec in pod_specs(obj):
                assert spec["priorityClassName"] == priority["metadata"]["name"]
                timed = spec.get("activeDeadlineSeconds") or obj["metadata"].get("ownerReferences")
                assert timed or (obj["kind"] == "InferenceService" and "nvidia.com" not in json.dumps(spec))


ROUND_TRIP = """
import json, sys, types
import kserve.models, kubernetes.client
from kserve.api_client import ApiClient
# KServe's models name Kubernetes' own, and its client looks for them in the one module.
kserve.models.__getattr__ = lambda name: getattr(kubernetes.client, name)
client = ApiClient()
def again(obj):
    model = client.deserialize(types.SimpleNamespace(data=json.dumps(obj)), "V1beta1InferenceService")
    return client.sanitize_for_serialization(model)
print(json.dumps([again(obj) for obj in json.load(sys.stdin)]))
"""


def test_inference_services_round_trip_through_kserves_own_models(previewed):
    services = [obj for objects in previewed.values() for obj in objects if obj["kind"] == "InferenceService"]
    unknown = services[0] | {"spec": {"predictor": services[0]["spec"]["predictor"] | {"notAField": 1}}}
    python = python_env("kserve", ["kserve==0.21.0", "kubernetes==33.1.0"], print) / "bin/python"
    ended = subprocess.run(
        [python, "-c", ROUND_TRIP], input=json.dumps([*services, unknown]), capture_output=True, text=True
    )
    assert ended.returncode == 0, ended.stderr
    *back, control = json.loads(ended.stdout)
    assert (len(services), missing_fields(services, back)) == (3, [])
    assert missing_fields(unknown, control) == ["spec.predictor.notAField was 1, is None"]
