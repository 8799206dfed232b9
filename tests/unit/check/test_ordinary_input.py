"""Links, merge keys, streams of JSON and other things that kubectl or Kueue take."""

import json

import pytest

from harness.core.errors import UsageError
from harness.kube.inventory.objects import CONFIG_MAP
from harness.queues.reading.files import read_manifests
from harness.queues.reading.from_files import read_setup
from tests.check.setups import (
    GPU,
    QUEUE,
    SOUND,
    as_yaml,
    broken,
    configuration,
    flavor,
    job,
    kube_object,
    local,
    queue,
    sound,
    written,
)


def failures(result):
    return [one for one in result["findings"] if one["level"] == "failure"]


def test_each_link_is_followed_once(static, tmp_path):
    given, jobs = tmp_path / "given", tmp_path / "jobs"
    given.mkdir()
    jobs.mkdir()
    written(given, SOUND["one queue"]())
    written(jobs, [job("large", "all", {GPU: 64})])
    for link, folder in {given / "a": jobs, given / "b": jobs, jobs / "back": given}.items():
        link.symlink_to(folder)
    (failure,) = failures(static(given))
    assert "Job ml/large" in failure["problem"]


def test_a_link_that_leads_nowhere_is_named(static, tmp_path):
    written(tmp_path, sound().values())
    (tmp_path / "jobs").symlink_to("moved")
    assert str(tmp_path / "jobs") in [one["file"] for one in static(tmp_path)["findings"]]


def test_a_kind_comes_through_any_number_of_merge_keys(static, tmp_path):
    small, large = json.dumps(job("a", "all", {GPU: 1})), json.dumps(job("a", "all", {GPU: 64})["spec"])
    written(tmp_path, SOUND["one queue"]())
    (tmp_path / "jobs.yaml").write_text(
        f"kind: List\nitems:\n- &a {small}\n- &b {{<<: *a}}\n- &c {{<<: *b}}\n- {{<<: *c, spec: {large}}}\n"
    )
    (failure,) = failures(static(tmp_path))
    assert "asks for 64" in failure["problem"]


def test_a_merge_key_overrides_the_keys_above_it_as_in_kubectl(tmp_path):
    data = "{above: own, <<: [{above: first, below: first, both: first}, {both: second}], below: own}"
    (tmp_path / "a.yaml").write_text(f"apiVersion: v1\nkind: ConfigMap\ndata: {data}")
    (obj,) = read_manifests([str(tmp_path)], [CONFIG_MAP], QUEUE, [])
    assert obj.get("data") == {"above": "first", "below": "own", "both": "first"}


def test_a_merge_key_that_leads_to_itself_is_refused(static, tmp_path):
    (tmp_path / "a.yaml").write_text("&a {<<: *a}")
    with pytest.raises(UsageError, match="fewer aliases"):
        static(tmp_path)


@pytest.mark.parametrize(
    ("text", "code"),
    [("replicas: 2", 0), ("just words", 0), (f"metadata: {{labels: {{{QUEUE}: training}}}}", 3)],
)
def test_a_document_that_cannot_be_placed_is_named(static, tmp_path, text, code):
    written(tmp_path, sound().values())
    (tmp_path / "values.yaml").write_text(f"# A comment\n{text}")
    result = static(tmp_path)
    assert (str(tmp_path / "values.yaml"), 2) in [(one["file"], one["line"]) for one in result["findings"]]
    assert result["exit_code"] == code


@pytest.mark.parametrize(("between", "indent"), [("", None), ("\n", None), ("\n\n", 2)])
def test_json_objects_one_after_another_keep_their_lines(static, tmp_path, between, indent):
    text = between.join(json.dumps(one, indent=indent) for one in broken("on hold"))
    (tmp_path / "a.json").write_text(text)
    (failure,) = failures(static(tmp_path))
    assert failure["field"] == "spec.stopPolicy"
    assert "stopPolicy" in text.splitlines()[failure["line"] - 1]


def test_a_broken_object_among_them_is_named_by_its_line(static, tmp_path):
    (tmp_path / "a.json").write_text('{"a": 1}\n{"a": 1}\n{"a": 1]}\n{"a": 1}\n')
    with pytest.raises(UsageError, match=r"a\.json:3: is not valid"):
        static(tmp_path)


@pytest.mark.parametrize(
    ("version", "kind"),
    [
        ("serving.kserve.io/v1alpha1", "LLMInferenceService"),
        ("serving.kserve.io/v1alpha1", "LLMInferenceServiceConfig"),
        ("serving.kserve.io/v1alpha1", "ClusterLLMServingRuntime"),
        ("ome.io/v1beta1", "InferenceService"),
        ("batch.volcano.sh/v1alpha1", "Job"),
        ("config.jobset.x-k8s.io/v1alpha1", "Configuration"),
        ("kueue.x-k8s.io/v1beta2", "MultiKueueConfig"),
    ],
)
def test_another_kind_is_no_typo(static, tmp_path, version, kind):
    assert static(written(tmp_path, [*sound().values(), kube_object(version, kind, "a")]))["ignored"] == {
        kind: 1
    }


@pytest.mark.parametrize("typo", ["ClusterQue", "ClusterQueues", "Clusterqueue", "ClusterQUeue"])
def test_a_typo_is_still_one(static, tmp_path, typo):
    (tmp_path / "a.yaml").write_text(as_yaml(sound().values()).replace("kind: ClusterQueue", f"kind: {typo}"))
    with pytest.raises(UsageError, match="Did you mean ClusterQueue"):
        static(tmp_path)


def with_an_allowance(memory):
    """Each card comes with 1024 of memory, and only what goes beyond that is charged."""
    asked, over = "nvidia.com/gpumem", "example.com/overage"
    rules = [
        {"input": asked, "strategy": "Replace", "multiplyBy": GPU, "outputs": {over: "1"}},
        {"input": GPU, "strategy": "Retain", "outputs": {over: "-1024"}},
    ]
    return [
        flavor("gpu"),
        queue("all", {"gpu": {GPU: 8, over: 2047}}),
        local("all"),
        job("a", "all", {GPU: 2, asked: memory}),
        configuration(resources={"transformations": rules}),
    ]


def test_a_negative_output_is_an_allowance(static, tmp_path):
    (workload,) = read_setup([str(written(tmp_path, with_an_allowance(512)))])[0].workloads
    assert workload.pod_sets[0].charge == {GPU: 2, "example.com/overage": 0}
    (failure,) = failures(static(written(tmp_path, with_an_allowance(2048))))
    assert "asks for 2048 example.com/overage" in failure["problem"]
