"""Which release judges some files, what that changes, and the warnings of the next."""

from dataclasses import replace

import pytest

from harness.core.errors import UsageError
from harness.queues.model import releases
from harness.queues.reading.from_files import read_setup
from harness.queues.rules import admission
from tests.check.production import FRAMEWORKS, template
from tests.check.setups import (
    GPU,
    QUEUE,
    SOUND,
    as_yaml,
    configuration,
    flavor,
    job,
    kube_object,
    local,
    pod,
    queue,
    runtime,
    written,
)


def in_v1beta1(tmp_path, objects):
    (tmp_path / "setup.yaml").write_text(
        as_yaml(objects).replace("kueue.x-k8s.io/v1beta2", "kueue.x-k8s.io/v1beta1")
    )
    return tmp_path / "setup.yaml"


def problems(result, rule):
    return [one["problem"] for one in result["findings"] if one["rule"] == rule]


def controller(tag):
    containers = [{"name": "manager", "image": f"example.com/kueue/kueue:{tag}"}]
    return kube_object(
        "apps/v1",
        "Deployment",
        "controller",
        "kueue-system",
        spec={"template": {"spec": {"containers": containers}}},
    )


def labelled(version):
    labels = {"app.kubernetes.io/name": "kueue", "app.kubernetes.io/version": version}
    return kube_object("v1", "ConfigMap", "settings", "kueue-system", labels)


@pytest.mark.parametrize(
    ("more", "asked", "release", "is_nearest"),
    [
        ([], None, "0.19", False),
        ([controller("v0.17.3")], None, "0.17", False),
        ([controller("v0.17.3")], "v0.19.1", "0.19", False),
        ([labelled("v0.16.2")], None, "0.17", True),
        ([labelled("1.0.0")], None, "0.19", False),
        (
            [kube_object("mlconform.dev/v1", "ClusterState", "export", versions={"kueue": "0.17.8"})],
            None,
            "0.17",
            False,
        ),
        ([configuration(featureGates={"DynamicResourceAllocation": True})], None, "0.17", False),
        ([], "0.18", "0.19", True),
        ([], "0.15", "0.17", True),
        ([], "0.25", "0.19", True),
    ],
)
def test_the_release_is_the_one_asked_for_or_shown_or_the_nearest(
    static, tmp_path, more, asked, release, is_nearest
):
    result = static(written(tmp_path, [*SOUND["one queue"](), *more]), kueue=asked)
    assert result["release"] == release
    assert any("nearest release" in (one["fix"] or "") for one in result["findings"]) == is_nearest
    assert result["exit_code"] == 0


def test_what_is_no_release_is_refused(static, tmp_path):
    with pytest.raises(UsageError, match=r"Choose from 0\.14, 0\.17, 0\.19"):
        static(written(tmp_path, SOUND["one queue"]()), kueue="latest")


def test_the_oldest_serves_no_v1beta2_and_says_so_once(static, tmp_path):
    (problem,) = problems(static(written(tmp_path, SOUND["one queue"]()), kueue="0.14"), "refused")
    assert "does not serve v1beta2" in problem


DIFFERENCES = {
    "a flavor is matched on its group's label keys": [
        flavor("a100", nodeLabels={"model": "a100"}),
        flavor("spot", nodeLabels={"spot": "true"}),
        queue("all", {"a100": {GPU: 4}, "spot": {GPU: 16}}),
        job("a", "all", {GPU: 8}, nodeSelector={"model": "a100"}),
    ],
    "a request for none must be covered": [
        flavor("any"),
        queue("all", {"any": {"cpu": 4}}),
        job("a", "all", {"cpu": 1, GPU: 0}),
    ],
}


@pytest.mark.parametrize("name", DIFFERENCES)
@pytest.mark.parametrize(
    ("release", "outcome"), [("0.14", "never"), ("0.17", "admitted"), ("0.19", "admitted")]
)
def test_only_the_oldest_refuses(static, tmp_path, name, release, outcome):
    (judged,) = static(in_v1beta1(tmp_path, [*DIFFERENCES[name], local("all")]), kueue=release)["jobs"]
    assert judged["outcome"] == outcome


def one_queue():
    return [flavor("gpu"), queue("all", {"gpu": {"cpu": 8, "memory": "64Gi", GPU: 8}}), local("all")]


def test_a_queue_named_by_an_annotation_works_only_in_the_oldest_and_draws_a_warning_there(static, tmp_path):
    work = job("a", "all", {GPU: 1})
    work["metadata"]["annotations"], work["spec"]["suspend"] = work["metadata"].pop("labels"), True
    result = static(in_v1beta1(tmp_path, [*one_queue(), work]), kueue="0.14")
    assert result["jobs"][0]["outcome"] == "admitted"
    assert "With Kueue 0.17" in problems(result, "next-release")[0]


def with_resources_of_its_own(tmp_path):
    spec = {
        "runtimeRef": {"name": "torch"},
        "trainer": {"numNodes": 4, "resourcesPerNode": {"limits": {"cpu": 1}}},
    }
    work = kube_object("trainer.kubeflow.org/v1alpha1", "TrainJob", "fit", "ml", {QUEUE: "all"}, spec=spec)
    return written(tmp_path, [*one_queue(), runtime("torch", {GPU: 8}), work])


@pytest.mark.parametrize(("trainer", "levels"), [("2.2.1", []), ("2.3.0", ["failure"])])
def test_on_a_cluster_the_installed_trainer_decides(tmp_path, trainer, levels):
    setup, _ = read_setup([str(with_resources_of_its_own(tmp_path))])
    setup.inventory.from_files = False
    on_a_cluster = replace(setup, release=releases.installed("0.19.2", trainer))
    assert [one.level for one in admission.stuck_in_a_queue(on_a_cluster)] == levels


def test_trainer_2_3_merges_what_2_2_replaces(static, tmp_path):
    result = static(with_resources_of_its_own(tmp_path))
    (problem,) = problems(result, "next-release")
    assert result["exit_code"] == 0
    assert "From Trainer 2.3" in problem
    assert f"asks for 32 {GPU}" in problem


@pytest.mark.parametrize(
    ("release", "configured", "warned"), [("0.17", True, 1), ("0.19", False, 1), ("0.19", True, 0)]
)
def test_pytorchjob_leaves_the_shipped_configuration(static, tmp_path, release, configured, warned):
    spec = {"pytorchReplicaSpecs": {"Master": {"template": {"spec": pod({GPU: 1})}}}}
    work = kube_object("kubeflow.org/v1", "PyTorchJob", "fit", "ml", {QUEUE: "all"}, spec=spec)
    settings = [configuration(integrations={"frameworks": FRAMEWORKS})] * configured
    assert (
        len(
            problems(
                static(written(tmp_path, [*one_queue(), work, *settings]), kueue=release), "next-release"
            )
        )
        == warned
    )


def test_from_0_19_rays_autoscaler_is_counted(static, tmp_path):
    spec = {"enableInTreeAutoscaling": True, "headGroupSpec": {"rayStartParams": {}, "template": template(1)}}
    work = kube_object("ray.io/v1", "RayCluster", "fit", "ml", {QUEUE: "all"}, spec=spec)
    work["metadata"]["annotations"] = {"kueue.x-k8s.io/elastic-job": "true"}
    settings = configuration(
        integrations={"frameworks": FRAMEWORKS}, featureGates={"ElasticJobsViaWorkloadSlices": True}
    )
    file = written(tmp_path, [*one_queue(), work, settings])
    assert any("asks for 8.5 cpu" in one for one in problems(static(file, kueue="0.17"), "next-release"))
    assert any("asks for 8.5 cpu" in one for one in problems(static(file, kueue="0.19"), "over-quota"))
