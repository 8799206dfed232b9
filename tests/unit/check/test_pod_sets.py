"""What Kueue would count for each kind of job."""

import pytest

from harness.queues.reading.from_files import read_setup
from tests.check.production import production, template
from tests.check.setups import GPU, QUEUE, SOUND, deployment, job, kube_object, pod, sound, written
from tests.unit.check.mistakes import GONE, edit

CLUSTER = "ray/spec/rayClusterSpec"
COUNTED = {
    "ray": (edit(), [("head", 1), ("gpus", 4), ("submitter", 1)]),
    "ray over hosts": (
        edit((f"{CLUSTER}/workerGroupSpecs/0/numOfHosts", 2), ("ray/spec/submissionMode", "HTTPMode")),
        [("head", 1), ("gpus", 8)],
    ),
    "ray with no replicas": (
        edit((f"{CLUSTER}/workerGroupSpecs/0/replicas", GONE)),
        [("head", 1), ("gpus", 0), ("submitter", 1)],
    ),
    "torch": (edit(), [("master", 1), ("worker", 3)]),
    "mpi": (edit(), [("launcher", 1), ("worker", 2)]),
    "jobset": (edit(), [("shard", 4)]),
    "wrapper": (edit(), [("job", 2)]),
    "wrapper that declares": (
        edit(("wrapper/spec/components/0/podSets", [{"path": "template.spec.template", "replicas": 5}])),
        [("template", 5)],
    ),
    "groups": (edit(("groups/spec/leaderWorkerTemplate/size", 4)), [("leader", 1), ("worker", 3)]),
    "groups with no leader": (edit(("groups/spec/leaderWorkerTemplate/leaderTemplate", GONE)), [("main", 2)]),
    "notebook as a StatefulSet": (edit(("notebook/kind", "StatefulSet")), [("main", 2)]),
}


def workloads_of(tmp_path, objects):
    return read_setup([str(written(tmp_path, objects))])[0].workloads


@pytest.mark.parametrize("name", COUNTED)
def test_the_pod_sets_are_kueues(tmp_path, name):
    change, expected = COUNTED[name]
    change(setup := production())
    (workload,) = workloads_of(tmp_path, [setup[name.split()[0]]])
    assert [(pods.name, pods.count) for pods in workload.pod_sets] == expected


def test_pods_alike_in_a_group_are_one_set_of_one_workload(tmp_path):
    setup = production()
    (workload,) = workloads_of(tmp_path, [setup["rank 0"], setup["rank 1"]])
    assert [pods.count for pods in workload.pod_sets] == [2]
    assert len(workload.job.members) == 2


@pytest.mark.parametrize(
    ("uri", "cpu"), [("s3://models/chat", "0.1"), ("oci://models/chat", "0.01"), ("pvc://models", "None")]
)
def test_kserve_adds_a_container_for_a_model_that_it_must_fetch(tmp_path, uri, cpu):
    model = {"modelFormat": {"name": "llm"}, "storageUri": uri, "resources": {"limits": {GPU: 1}}}
    service = sound()["service"] | {"spec": {"predictor": {"model": model}}}
    (workload,) = workloads_of(tmp_path, [service])
    assert str(workload.pod_sets[0].requests.get("cpu")).rstrip("0") == cpu


def test_a_deployment_that_an_unknown_operator_owns_stands_for_its_owner(static, tmp_path):
    owner = kube_object("example.com/v1", "Model", "large", "ml", {QUEUE: "all"})
    made = deployment("large", "all", {GPU: 64})
    made["metadata"]["ownerReferences"] = [{"kind": "Model", "name": "large", "controller": True}]
    result = static(written(tmp_path, [*SOUND["one queue"](), owner, made]))
    assert {one["name"]: one["outcome"] for one in result["jobs"]}["large"] == "never"
    assert not any(one["blocking"] for one in result["findings"])


def test_a_job_with_no_labels_has_those_of_its_pods(static, tmp_path):
    work = job("large", "all", {GPU: 1}, 8)
    work["spec"]["template"]["metadata"] = {"labels": work["metadata"].pop("labels")}
    (failure,) = (
        one
        for one in static(written(tmp_path, [*SOUND["one queue"](), work]))["findings"]
        if one["level"] == "failure"
    )
    assert f"asks for 8 {GPU}" in failure["problem"]


def test_one_limit_that_stops_many_jobs_is_named_once_with_a_fix_for_the_largest(static, tmp_path):
    jobs = [job(f"job-{size}", "all", {GPU: size}) for size in (5, 9, 7)]
    (failure,) = (
        one
        for one in static(written(tmp_path, SOUND["one queue"]() + jobs))["findings"]
        if one["level"] == "failure"
    )
    assert "The same goes for Job ml/job-5 and Job ml/job-7." in failure["problem"]
    assert failure["fix"].startswith("Raise nominalQuota to 9 ")


def test_what_hangs_on_kueues_second_try_is_not_settled_and_is_no_pass(static, tmp_path):
    """The launcher takes the first flavor, which leaves too little for the workers, who fit no other."""
    setup = SOUND["several flavors"]()[:4]
    del setup[1]["spec"]["nodeTaints"]
    setup[2]["spec"]["resourceGroups"][0]["flavors"].reverse()
    replicas = {
        name: {"template": {"spec": pod({GPU: size})}} for name, size in (("Launcher", 1), ("Worker", 8))
    }
    work = kube_object(
        "kubeflow.org/v2beta1", "MPIJob", "fit", "ml", {QUEUE: "all"}, spec={"mpiReplicaSpecs": replicas}
    )
    result = static(written(tmp_path, [*setup, work]))
    assert result["jobs"][0]["outcome"] == "not settled"
    assert result["exit_code"] == 3


@pytest.mark.parametrize(("workers", "outcome"), [(3, "admitted"), (4, "never")])
def test_a_leader_takes_its_place_in_its_groups_rack(static, tmp_path, workers, outcome):
    setup = production()
    wish = {
        "kueue.x-k8s.io/podset-required-topology": "example.com/rack",
        "kueue.x-k8s.io/podset-group-name": "all",
    }
    group = {
        "size": workers + 1,
        **{key: template(8, annotations=wish) for key in ("leaderTemplate", "workerTemplate")},
    }
    setup["groups"] |= {"metadata": setup["train"]["metadata"], "spec": {"leaderWorkerTemplate": group}}
    jobs = static(written(tmp_path, setup.values()))["jobs"]
    assert [one["outcome"] for one in jobs if one["kind"] == "LeaderWorkerSet"] == [outcome]
