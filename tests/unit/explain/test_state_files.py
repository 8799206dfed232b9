"""What a state keeps, and files that are not what they should be."""

import copy
import json
import random

import pytest
import yaml

from harness.core.errors import UsageError
from harness.core.support.nested import leaves
from harness.core.support.text import shortened
from harness.kube.diagnosis.diagnose import diagnose_all
from harness.kube.diagnosis.naming import named_object
from harness.kube.diagnosis.view import Explanation
from harness.kube.inventory.objects import GroupKind
from harness.kube.state import kinds
from harness.kube.state.files import as_text, read_state
from harness.kube.state.state import Unread
from tests.unit.explain.samples import SECRET, condition, event, export_of, job, pod, state_of, thing
from tests.unit.explain.test_causes import SCENES

FREE = job(suspend=False)
RAY = {"entrypoint": f"python main.py {SECRET}", "runtimeEnvYAML": f"env_vars:\n  KEY: {SECRET}"}
PLUGIN = {"credentialsProviders": [{"execConfig": {"args": [SECRET]}}]}
HIDING_PLACES = {
    "an annotation": thing("v1", "Pod", "p", metadata={"annotations": {"note": SECRET}}),
    "managed fields": thing("v1", "Pod", "p", metadata={"managedFields": [{"manager": SECRET}]}),
    "a Secret": thing("v1", "Secret", "s", stringData={"key": SECRET}, spec={"name": SECRET}),
    "a ConfigMap": thing("v1", "ConfigMap", "c", data={"key": SECRET}),
    "a kind of one's own": thing("a.example/v1", "Own", "o", spec={"key": SECRET, "env": {SECRET: 1}}),
    "a model's address": thing("serving.kserve.io/v1beta1", "InferenceService", "i",
                               spec={"predictor": {"model": {"storageUri": f"https://a:{SECRET}@host/m"}}}),
    "Ray's entry point": thing("ray.io/v1", "RayJob", "r", spec=RAY, status={"message": f"ran {SECRET}"}),
    "Ray's log": thing("ray.io/v1", "RayJob", "r", status={"message": f"failed, last available logs: {SECRET}"}),
    "a pod's last words": thing("v1", "Pod", "p",
                                status={"containerStatuses": [{"state": {"terminated": {"message": SECRET}}}]}),
    "a condition": job("j") | {"status": {"conditions": [condition("Bad", message=f"not {SECRET}")]}},
    "an Event": event(FREE, "FailedCreate", f'env[0].value: Invalid value: "{SECRET}"'),
    "an Event of a pod that has gone": event(pod(FREE), "Failed", f"cannot use {SECRET}"),
    "an Event of something unknown": event(job("unknown"), "Failed", SECRET),
    "a dump of another object": event(FREE, "Failed", f'Invalid value: core.Pod{{Env:"{SECRET}x"}}: immutable'),
    "MultiKueue's plugins": {"apiVersion": "config.kueue.x-k8s.io/v1beta2", "kind": "Configuration",
                             "multiKueue": {"clusterProfile": PLUGIN}},
}  # fmt: skip


@pytest.mark.parametrize("place", HIDING_PLACES)
def test_a_private_value_is_not_kept(place, tmp_path):
    text = as_text(state_of(tmp_path, FREE, HIDING_PLACES[place]))
    assert "trainer:1" in text
    assert SECRET not in text


def test_a_name_is_not_masked_for_being_in_the_environment_too(tmp_path):
    main = {
        "image": "trainer:1",
        "env": [{"name": "IMAGE", "value": "trainer:1"}],
        "args": ["echo forbidden"],
    }
    named = thing("v1", "Pod", "p", spec={"containers": [main]})
    assert "forbidden: trainer:1" in as_text(
        state_of(tmp_path, named, event(named, "Failed", "forbidden: trainer:1"))
    )


def test_an_unfamiliar_kind_without_a_namespace_is_found(tmp_path):
    runtime = thing("trainer.kubeflow.org/v1alpha1", "ClusterTrainingRuntime", "torch", None)
    kind = GroupKind("trainer.kubeflow.org", "ClusterTrainingRuntime", False)
    assert state_of(tmp_path, runtime).get(kind, "torch", "team")


@pytest.mark.parametrize("written", ["2030-01-01 08:00:00Z", "2030-01-01T13:30:00+0530"])
def test_a_time_is_kept_as_a_server_writes_it(written, tmp_path):
    state = state_of(tmp_path, thing("v1", "Pod", "p", metadata={"creationTimestamp": written}))
    assert state.get(kinds.POD, "p", "team").get("metadata", "creationTimestamp") == "2030-01-01T08:00:00Z"


def test_a_misspelt_namespace_is_refused(tmp_path):
    with pytest.raises(UsageError, match="no such namespace"):
        state_of(tmp_path, thing("v1", "Namespace", "team", None)).require_namespace("taem")


def read(folder, text):
    (file := folder / "state.yaml").write_text(text)
    return read_state(str(file))


@pytest.mark.parametrize(
    "write", [yaml.safe_dump_all, json.dumps, lambda all: "\n".join(map(json.dumps, all))]
)
def test_a_kind_that_kubectl_was_not_asked_for_is_unknown(write, tmp_path):
    state = read(tmp_path, write([FREE, pod(FREE)]))
    assert state.get(kinds.POD, "another", "team") is None
    with pytest.raises(Unread, match="the file has none"):
        state.get(kinds.LOCAL_QUEUE, "main", "team")


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "holds no Kubernetes object"),
        ("NAME READY\ntrain 1/1", "is no Kubernetes object"),
        (json.dumps(export_of(FREE))[:-20], "is not valid YAML or JSON"),
        (json.dumps(export_of(FREE)) * 2, "two exports"),
        ('{"kind": "Pod", "kind": "Job"}', "is given twice"),
        (
            '{"apiVersion": "v1", "kind": "PodList", "metadata": {"continue": "x"}, "items": []}',
            "only one page",
        ),
        ("{apiVersion: batch/v1, kind: Job, metadata: {name: train}}", "it is a manifest"),
        (
            json.dumps(pod(FREE, nodeSelector=[])),
            r"Pod team/train-abcde: spec.nodeSelector: must be a mapping",
        ),
        *((json.dumps(FREE | {"kind": kind}), "there is no kind") for kind in ("JOB", "Job ", "\uff2aob")),
        (json.dumps(thing("v1", "Pod", "p", metadata={"creationTimestamp": "noon"})), "must be a time"),
    ],
    ids=range(12),
)
def test_a_bad_file_is_refused(text, complaint, tmp_path):
    with pytest.raises(UsageError, match=complaint):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("name", "complaint"),
    [
        ("train", "must be KIND/NAME"),
        ("jbo/train", "No kind of work"),
        ("job/trian", "Did you mean train"),
        ("job/../secrets", "must be KIND/NAME"),
    ],
)
def test_a_bad_name_is_refused(name, complaint, tmp_path):
    with pytest.raises(UsageError, match=complaint):
        named_object(state_of(tmp_path, FREE), name)


@pytest.mark.parametrize("seed", range(8))
def test_any_one_field_may_be_missing_or_wrong(seed, tmp_path):
    draw = random.Random(seed)
    for objects, _ in list(SCENES.values()) * 2:
        holder = changed = copy.deepcopy(export_of(*objects))
        key = draw.choice([key for key, _ in leaves(changed) if "listed" not in key])
        *above, last = key[: draw.randint(min(3, len(key)), len(key))]
        for part in above:
            holder = holder[part]
        holder[last] = draw.choice([None, None, "", "x", 0, -1, True, [], {}, [{}], ["x"], {"x": 1}])
        try:
            state = read(tmp_path, json.dumps(changed))
        except UsageError:
            continue
        found = Explanation(state, list(diagnose_all(state)), "", of_all=True)
        assert list(found.lines())
        assert json.dumps(found.as_json())


def test_text_is_shortened_between_words():
    assert shortened("insufficient unused quota", 22) == "insufficient unused…"
    assert shortened("insufficient unused quota", 25) == "insufficient unused quota"
    assert shortened("0123456789abcdef", 10) == "012345678…"
