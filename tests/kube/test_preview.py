"""What `preview` shows of the cluster cases, and that it changes nothing."""

import json
import re
import subprocess

import pytest
import yaml

from harness.core import paths
from harness.core.cases.catalog import load_catalog
from harness.kube.objects import missing_fields
from harness.lab.install.programs import python_env
from tests.front import closed_port, hosted_front, reply
from tests.kube.helpers import traces_of

pytestmark = pytest.mark.lab
CASES = {spec.id: spec for spec in load_catalog([paths.CASES]) if "cluster" in spec.sections}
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
    assert ran.code == 0, ran.stderr
    assert len(re.findall(r"(?m)^# C[0-9]+: ", ran.stdout)) == 11, ran.stderr


def test_the_recovery_cases_can_be_previewed_and_c83_stops_no_node(mlconform, tmp_path):
    command = ["touch", str(tmp_path / "{node}")]
    nodes = {"selector": {"a": "b"}, "stop_command": command, "start_command": command}
    ran = mlconform("preview", "recovery", "C83", target={"cluster": {"recovery": {"nodes": nodes}}})
    assert ran.code == 0, ran.stderr
    assert ran.stdout.count("maxRestarts") == 8, ran.stdout
    assert "# It would then run: touch" in ran.stdout
    assert list(tmp_path.glob("seen*")) == []


def test_c29_runs_no_command(mlconform, tmp_path):
    command = ["touch", str(tmp_path / "ran")]
    ran = mlconform("preview", "C29", target={"cluster": {"upgrade": {"command": command}}})
    assert "# It would then run: touch" in ran.stdout, ran.output
    assert not (tmp_path / "ran").exists()


def test_c28_reaches_its_bucket_only_in_the_probe(mlconform):
    calls = []

    def empty_bucket(head):
        calls.append(head.partition("\r")[0])
        return reply(200, "<ListBucketResult/>")

    keys = dict.fromkeys(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), "preview-marker-31")
    with closed_port() as port, hosted_front(f"http://127.0.0.1:{port}", empty_bucket) as url:
        target = {"cluster": {"resume": {"storage": {"endpoint": url, "bucket": "theirs", "region": "r"}}}}
        ran = mlconform("preview", "C28", target=target, env=keys)
    assert "payload.train_s3" in ran.stdout, ran.output
    assert len(calls) == 1, calls
    assert "list-type=2" in calls[0]


def test_each_case_declares_exactly_what_it_submits(previewed):
    for case_id, spec in ((case_id, CASES[case_id]) for case_id in previewed):
        own = {obj["kind"] for obj in previewed[case_id]} - {"Namespace", "Lease", "PriorityClass"}
        assert own == {kind.split()[0] for kind in spec.creates}, case_id


@pytest.mark.full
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
    assert ran.code == 1, ran.output
    assert 'unknown field "spec.nope"' in ran.stderr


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
        assert priority["value"] == -1
        assert priority["preemptionPolicy"] == "Never"
        for obj in objects:
            for spec in pod_specs(obj):
                assert spec["priorityClassName"] == priority["metadata"]["name"]
                timed = spec.get("activeDeadlineSeconds") or obj["metadata"].get("ownerReferences")
                assert timed or (obj["kind"] == "InferenceService" and "nvidia.com" not in json.dumps(spec))


@pytest.mark.full
def test_inference_services_round_trip_through_kserves_own_models(previewed):
    services = [obj for objects in previewed.values() for obj in objects if obj["kind"] == "InferenceService"]
    unknown = services[0] | {"spec": {"predictor": services[0]["spec"]["predictor"] | {"notAField": 1}}}
    python = python_env("kserve", ["kserve==0.21.0", "kubernetes==33.1.0"], print) / "bin/python"
    ended = subprocess.run(
        [python, "-c", ROUND_TRIP], input=json.dumps([*services, unknown]), capture_output=True, text=True
    )
    assert ended.returncode == 0, ended.stderr
    *back, control = json.loads(ended.stdout)
    assert len(services) == 3
    assert missing_fields(services, back) == []
    assert missing_fields(unknown, control) == ["spec.predictor.notAField was 1, is None"]
