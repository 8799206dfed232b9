"""What `check` concludes on a private control plane."""

import json

import pytest

from harness.queues.replay.replay import Replay
from tests.check.setups import (
    BROKEN,
    GPU,
    QUEUE,
    SOUND,
    accelerators,
    broken,
    configuration,
    flavor,
    groups,
    job,
    kube_object,
    local,
    node,
    pod,
    queue,
    sound,
    written,
)


def checked(mlconform, tmp_path, objects, *options):
    # Any use of a kubeconfig would fail on this one.
    (tmp_path / "kubeconfig").write_text("{")
    ran = mlconform(
        "check",
        "--json",
        *options,
        written(tmp_path, objects),
        env={"KUBECONFIG": str(tmp_path / "kubeconfig")},
    )
    assert ran.code in (0, 1), ran.output
    return json.loads(ran.stdout)


def test_a_finding_has_the_words_of_the_kueue_that_judged(mlconform, tmp_path):
    objects = broken("shares of a card")
    objects[-1]["waitForPodsReady"]["blockAdmission"] = True
    result = checked(mlconform, tmp_path, objects)
    failures = [one for one in result["findings"] if one["level"] == "failure"]
    assert result["kueue"].startswith("0.")
    assert [(one["field"].rpartition(".")[2], one["observed"]) for one in failures] == [
        ("borrowingLimit", True)
    ] * 2
    assert "maximum capacity" in failures[0]["kueue"]
    inference, training = result["queues"]
    assert [(row["guaranteed"], row["observed"]) for row in inference["quota"]] == [
        (amount, ["guaranteed", "borrows"]) for amount in ("100", "24000")
    ]
    assert [row["borrows"] for row in training["quota"]] == ["25", "3000"]


@pytest.mark.full
@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_setup_fails(mlconform, tmp_path, name):
    _, title, field = BROKEN[name]
    failures = [
        one for one in checked(mlconform, tmp_path, broken(name))["findings"] if one["level"] == "failure"
    ]
    assert any(one["object"] == title and one["field"].endswith(field) for one in failures), failures


@pytest.mark.full
@pytest.mark.parametrize("name", SOUND)
def test_a_sound_setup_passes_with_the_shares_that_the_rules_work_out(mlconform, static, tmp_path, name):
    def figures(result):
        return [(row["guaranteed"], row["borrows"]) for one in result["queues"] for row in one["quota"]]

    result = checked(mlconform, tmp_path, SOUND[name]())
    assert [one for one in result["findings"] if one["level"] != "not_checked"] == []
    assert figures(result) == figures(static(tmp_path / "setup.yaml"))
    assert all(len(row["observed"]) == 2 for one in result["queues"] for row in one["quota"])


@pytest.mark.full
def test_a_refusal_quotes_no_environment_and_no_argument(mlconform, tmp_path):
    setup = sound()
    reserved = [{"name": "PET_NNODES", "value": "planted-in-env"}]
    setup["runtime"]["spec"]["mlPolicy"]["torch"] = {}
    setup["job"]["spec"]["trainer"] = {"env": reserved, "args": ["--key=planted-in-args"]}
    result = checked(mlconform, tmp_path, setup.values())
    assert "PET_NNODES" in json.dumps(result)
    assert "planted" not in json.dumps(result)


@pytest.mark.full
def test_a_cohort_of_v1alpha1_keeps_its_parent(mlconform, tmp_path):
    old = "kueue.x-k8s.io/v1alpha1"
    objects = [
        flavor("gpu"),
        kube_object(old, "Cohort", "top", spec={"resourceGroups": groups({"gpu": {GPU: 4}})}),
        kube_object(old, "Cohort", "left", spec={"parent": "top"}),
        queue("all", {"gpu": {GPU: 0}}, "left"),
        local("all"),
        job("a", "all", {GPU: 4}),
    ]
    assert checked(mlconform, tmp_path, objects)["exit_code"] == 0


def failures_of(result):
    return {one["object"]: one for one in result["findings"] if one["level"] == "failure"}


def outcomes_in(result):
    return {one["name"]: one["outcome"] for one in result["jobs"]}


def one_queue(accelerators=4, **spec):
    return [flavor("gpu"), queue("all", {"gpu": {GPU: accelerators}}, **spec), local("all")]


def xgboost(name, count):
    workers = {"Worker": {"replicas": count, "template": {"spec": pod({GPU: 1}, "xgboost")}}}
    return kube_object(
        "kubeflow.org/v1", "XGBoostJob", name, "ml", {QUEUE: "all"}, spec={"xgbReplicaSpecs": workers}
    )


def test_the_real_programs_decide_what_no_rule_knows(mlconform, tmp_path):
    apart = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": "apart"}}}
    affinity = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}}
    lonely, misspelt = job("lonely", "all", {GPU: 1}, 3, affinity=affinity), job("misspelt", "all", {GPU: 1})
    lonely["spec"]["template"]["metadata"] = {"labels": {"app": "apart"}}
    misspelt["spec"]["backofLimit"] = 1
    # More queues than are measured, so that nothing is replayed.
    others = [queue(f"other-{number}", {"gpu": {GPU: 1}}) for number in range(4)]
    work = [lonely, misspelt, job("sound", "all", {GPU: 2}, 2), xgboost("fits", 4), xgboost("large", 5)]
    result = checked(mlconform, tmp_path, [*one_queue(), *others, node("a", 4), node("b", 4), *work])

    failures = failures_of(result)
    assert len(failures) == 3, failures
    assert "anti-affinity" in failures["Job ml/lonely"]["kueue"]
    assert "only 2 of its 3 pods" in failures["Job ml/lonely"]["problem"]
    assert failures["Job ml/misspelt"]["field"] == "spec.backofLimit"
    assert outcomes_in(result) == {
        "lonely": "unschedulable", "misspelt": "never", "sound": "admitted", "fits": "admitted", "large": "never",
    }  # fmt: skip


@pytest.mark.full
@pytest.mark.parametrize(
    ("release", "outcome"), [("0.14", "never"), ("0.17", "admitted"), ("0.19", "admitted")]
)
def test_it_judges_as_the_release_that_is_asked_for(mlconform, tmp_path, release, outcome):
    """Kueue 0.14 holds a pod's selector against every flavor of a group, whichever of them has the label."""
    objects = [
        flavor("named", nodeLabels={"card": "h100"}),
        flavor("cheap", nodeLabels={"preemptible": "yes"}),
        queue("all", {"named": {GPU: 2}, "cheap": {GPU: 8}}),
        local("all"),
    ]
    older = [one | {"apiVersion": "kueue.x-k8s.io/v1beta1"} for one in objects]
    work = job("a", "all", {GPU: 4}, nodeSelector={"card": "h100"})
    result = checked(mlconform, tmp_path, [*older, work], "--kueue", release)
    assert result["kueue"].startswith(release)
    assert outcomes_in(result) == {"a": outcome}


@pytest.mark.full
def test_a_configuration_that_kueue_refuses_fails_in_its_words(mlconform, tmp_path):
    objects = [*one_queue(), job("a", "all", {GPU: 1}), configuration(featureGates={"PartialAdmision": True})]
    result = checked(mlconform, tmp_path, objects)
    assert "PartialAdmision" in failures_of(result)["Configuration"]["kueue"]
    assert outcomes_in(result) == {"a": "admitted"}


@pytest.mark.full
@pytest.mark.parametrize(("options", "many"), [((), "unschedulable"), (("--autoscaled",), "admitted")])
def test_pools_that_grow_need_only_hold_one_pod(mlconform, tmp_path, options, many):
    work = [job("many", "all", {GPU: 4}, 4), job("large", "all", {GPU: 8})]
    outcomes = outcomes_in(checked(mlconform, tmp_path, [*one_queue(16), node("a", 4), *work], *options))
    assert outcomes["large"] == "unschedulable"
    assert outcomes["many"] == many


@pytest.mark.full
def test_the_fix_for_a_refusal_that_no_rule_explains_mends_it(mlconform, tmp_path):
    def with_executors(count):
        part = {"cores": 1, "memory": "1g"}
        spec = {"type": "Scala", "mode": "cluster", "sparkVersion": "4.0.0", "image": "example"}
        spec |= {
            "mainApplicationFile": "local:///a.jar",
            "driver": part,
            "executor": part | {"instances": count},
        }
        spark = kube_object(
            "sparkoperator.k8s.io/v1beta2", "SparkApplication", "etl", "ml", {QUEUE: "all"}, spec=spec
        )
        objects = [flavor("any"), queue("all", {"any": {"memory": "8Gi", "cpu": 99}}), local("all"), spark]
        return checked(mlconform, tmp_path, objects)

    [found] = failures_of(with_executors(20)).values()
    assert found["rule"] == "never-admitted"
    assert found["fix"].startswith("Ask for less memory")
    assert with_executors(2)["exit_code"] == 0


def _borrows_for_its_peak(setup):
    accelerators(setup, "inference").update(nominalQuota=1, borrowingLimit=3)
    accelerators(setup, "training").update(nominalQuota=3)
    setup["training"]["spec"]["preemption"] = {"reclaimWithinCohort": "Any"}


@pytest.mark.full
@pytest.mark.parametrize(
    ("rule", "mistake", "words", "mend"),
    [
        (
            "inference-evicted",
            _borrows_for_its_peak,
            "Keep its peak within its nominalQuota",
            lambda setup: accelerators(setup, "inference").update(nominalQuota=4),
        ),
        (
            "inference-not-restored",
            BROKEN["reclaim off"][0],
            "Set preemption.reclaimWithinCohort to Any",
            lambda setup: setup["inference"]["spec"].update(preemption={"reclaimWithinCohort": "Any"}),
        ),
    ],
)
def test_so_does_the_fix_for_what_only_the_replay_saw(
    check, tmp_path, monkeypatch, rule, mistake, words, mend
):
    """The rules know every cause that can be staged, so the replay is kept from asking them."""

    def fixes():
        result = json.loads(check("--json", written(tmp_path, setup.values())).stdout)
        return [one["fix"] for one in result["findings"] if one["rule"] == rule]

    monkeypatch.setattr(Replay, "_causes", [])
    mistake(setup := sound())
    assert [fix.startswith(words) for fix in fixes()] == [True]
    mend(setup)
    assert fixes() == []


@pytest.mark.full
def test_a_version_that_no_crd_has_is_no_pass(mlconform, tmp_path):
    work = xgboost("a", 1) | {"apiVersion": "kubeflow.org/v9"}
    ran = mlconform("check", written(tmp_path, [*one_queue(), work]))
    assert ran.code == 3, ran.output
    assert "does not serve kubeflow.org/v9" in " ".join(ran.stdout.split())
