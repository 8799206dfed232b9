import json

import pytest
import yaml

from harness.core import UsageError
from harness.core.paths import FIXTURES
from harness.core.support.documents import read_document
from harness.core.target import Target, load_target
from harness.hotload.coreweave.request import read_request
from harness.hotload.coreweave.service import CoreWeave

REQUEST = {
    "runtime": {
        "engine": "dynamo-vllm",
        "engineConfig": {"chat_template": "<think>"},
        "engineEnv": {"STOP": "<eos>"},
    },
    "resources": {"instanceType": "gd-8xh100", "gpuCount": 2},
    "model": {"name": "production", "bucket": "modèles", "path": "base"},
    "autoscaling": {"min": 1, "max": 3},
}
TEXT = json.dumps(REQUEST, indent=2, ensure_ascii=False)


@pytest.fixture
def saved(tmp_path):
    def save(content):
        (tmp_path / "request").write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / "request"

    return save


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(TEXT.encode("utf-8-sig"), id="BOM"),
        pytest.param(TEXT.replace("\n", "\r\n").encode("utf-16"), id="PowerShell"),
        pytest.param(json.dumps(REQUEST, indent="\t"), id="tabs"),
        pytest.param("# ours\n" + yaml.safe_dump(REQUEST), id="YAML"),
        pytest.param(
            TEXT.replace("gpuCount", "gpu_count").replace("engineEnv", "engine_env"), id="snake case"
        ),
        pytest.param(TEXT.replace(": 2", ': "2"').replace(": 3", ": 3.0"), id="numbers"),
        pytest.param(TEXT.replace('"min"', '"concurrency": null, "min"'), id="null"),
    ],
)
def test_a_request_reads_the_same_however_it_was_saved(saved, content):
    assert read_request(saved(content)) == REQUEST


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"gpuCount": 2', '"gpuCount": 0', ":13: resources.gpuCount: must be a whole number"),
        ('"gpuCount": 2', '"gpuCount": true', "resources.gpuCount: must be a whole number"),
        ('"gpuCount": 2', '"gpuCount": 2, "gpu_count": 8', "is given twice"),
        ('"gpuCount"', '"gpus"', "resources.gpuCount: is missing"),
        ('"min": 1', '"min": 4', "autoscaling.min: is above"),
        ('"dynamo-vllm"', '"vllm"', "runtime.engine: must be dynamo-vllm"),
        ('"dynamo-vllm"', '"dynamo-vllm", "version": 1.10', "runtime.version: must be text"),
        ('"min": 1', '"min": 1, "concurrency": NaN', "JSON cannot carry"),
        (TEXT, "[]", "must be one deployment request"),
        (TEXT, "", "must be one deployment request"),
    ],
)
def test_a_bad_request_names_the_file_and_the_key(saved, old, new, message):
    file = saved(TEXT.replace(old, new))
    with pytest.raises(UsageError) as refusal:
        read_request(file)
    assert str(refusal.value).startswith(str(file))
    assert message in str(refusal.value)


def test_every_placeholder_is_refused_with_its_path():
    with pytest.raises(UsageError) as refusal:
        read_request(FIXTURES / "hotload" / "deployment.json")
    paths = [line.split(": ")[1] for line in str(refusal.value).splitlines()]
    assert paths == ["runtime.version", "resources.instanceType", "model.bucket", "model.path"]


def test_a_request_never_joins_the_users_gateway_or_model_name(saved):
    theirs = {
        **REQUEST,
        "id": "1",
        "name": "production",
        "gatewayIds": ["2"],
        "hotLoad": {"bucket": "theirs"},
    }
    storage = {"bucket": "ours", "prefix": "/snapshots/", "region": "US-EAST-04A"}
    section = {"request": saved(json.dumps(theirs)), "storage": storage, "api_url": "http://127.0.0.1:1"}
    service = CoreWeave(Target.model_validate({"hotload": section}), None, 1)
    gateway, deployment = service.blueprint(lambda part: f"new-{part}")
    assert gateway.body["zones"] == ["US-EAST-04A"]
    assert deployment.gpus == 6
    assert deployment.body == {
        **REQUEST,
        "id": deployment.id,
        "name": "new-dep",
        "gatewayIds": [gateway.id],
        "model": {**REQUEST["model"], "name": "new-dep"},
        "traffic": {"weight": 100},
        "hotLoad": {"bucket": "ours", "pathPrefix": "snapshots", "transitionMode": "TRANSITION_MODE_ASYNC"},
    }


def test_the_example_target_loads_once_it_is_filled_in(tmp_path):
    example = read_document(FIXTURES / "hotload" / "coreweave.yaml").data
    example["hotload"] |= {"prompt": "Who?", "request": str(FIXTURES / "hotload" / "deployment.json")}
    example["hotload"]["storage"] |= {"bucket": "b", "region": "r"}
    for key, checkpoint in example["hotload"]["checkpoints"].items():
        checkpoint |= {"path": ".", "answer": key}
    (tmp_path / "target.yaml").write_text(yaml.safe_dump(example))
    assert load_target(tmp_path / "target.yaml").hotload.checkpoints.b.answer == "b"
