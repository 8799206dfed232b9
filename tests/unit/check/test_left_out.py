"""What `check` did not judge is never a silent pass, and what is no work raises no alarm."""

import json

import pytest

from harness.core.ownership.names import new_run_id, run_prefix
from harness.kube.labels import RUN_LABEL
from harness.report import manifest_check
from tests.check.setups import (
    FRAMEWORKS,
    GPU,
    KUEUE,
    PRIORITY,
    QUEUE,
    SOUND,
    configuration,
    flavor,
    job,
    kube_object,
    local,
    pod,
    queue,
    sound,
    written,
)


def queues():
    return [flavor("gpu"), queue("all", {"gpu": {GPU: 4}}), local("all")]


def spark_job(labels, **driver):
    """Kueue has an integration for it, and no reader here knows its pods."""
    spec = {"driver": {"gpu": {"name": GPU, "quantity": 64}, **driver}}
    return kube_object("sparkoperator.k8s.io/v1beta2", "SparkApplication", "fit", "ml", labels, spec=spec)


def template(name):
    return {"metadata": {"labels": {QUEUE: name}}, "spec": pod({GPU: 64})}


def owned(child, owner):
    child["metadata"]["ownerReferences"] = [
        {"kind": owner["kind"], "name": owner["metadata"]["name"], "controller": True}
    ]
    return child


def workload(queue_name, count=1):
    sets = [{"name": "main", "count": count, "template": {"spec": pod({GPU: 1})}}]
    return kube_object(KUEUE, "Workload", "waits", "ml", spec={"queueName": queue_name, "podSets": sets})


def objects_of(result, level):
    return [one["object"] for one in result["findings"] if one["level"] == level]


def blocked(result):
    return [one["object"] for one in result["findings"] if one["blocking"]]


WORK = {
    "LLMInferenceService": lambda name: kube_object(
        "serving.kserve.io/v1alpha1", "LLMInferenceService", "fit", "ml", {QUEUE: name}
    ),
    "SparkApplication": lambda name: spark_job({QUEUE: name}),
    "ReplicaSet": lambda name: kube_object(
        "apps/v1", "ReplicaSet", "fit", "ml", spec={"template": template(name)}
    ),
    "TrainJob": lambda name: kube_object(
        "trainer.kubeflow.org/v1alpha1",
        "TrainJob",
        "fit",
        "ml",
        {QUEUE: name},
        spec={"runtimeRef": {"name": "absent"}},
    ),
}


@pytest.mark.parametrize("kind", WORK)
def test_queued_work_whose_pods_are_not_read_is_named_and_exits_3(static, tmp_path, kind):
    result = static(written(tmp_path, [*queues(), WORK[kind]("all")]))
    assert blocked(result) == [f"{kind} ml/fit"]
    assert objects_of(result, "warning") == []
    assert result["exit_code"] == 3


@pytest.mark.parametrize("kind", WORK)
def test_its_queue_is_judged(static, tmp_path, kind):
    result = static(written(tmp_path, [*queues(), WORK[kind]("alll")]))
    assert objects_of(result, "failure") == [f"{kind} ml/fit"]
    assert result["exit_code"] == 1


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ([spark_job({QUEUE: "all", PRIORITY: "gone"})], "WorkloadPriorityClass gone is not among the files"),
        ([spark_job({QUEUE: "all"}, priorityClassName="gone")], "PriorityClass gone is not among the files"),
        ([spark_job({QUEUE: "all"}), configuration()], "Kueue does not manage its kind"),
        ([workload("gone")], "LocalQueue ml/gone is not among the files"),
    ],
)
def test_so_is_all_else_that_needs_no_pods(static, tmp_path, more, words):
    (failure,) = (
        one for one in static(written(tmp_path, queues() + more))["findings"] if one["level"] == "failure"
    )
    assert words in failure["problem"]


def test_a_kind_is_not_called_unmanaged_on_a_guess(static, tmp_path):
    managed = configuration(
        integrations={"frameworks": [*FRAMEWORKS, "sparkoperator.k8s.io/sparkapplication"]}
    )
    work = [WORK[kind]("all") for kind in ("SparkApplication", "LLMInferenceService", "ReplicaSet")]
    assert objects_of(static(written(tmp_path, [*queues(), managed, *work])), "failure") == []


def test_a_queue_named_default_takes_a_spark_job_that_names_none(static, tmp_path):
    default = kube_object(KUEUE, "LocalQueue", "default", "ml", spec={"clusterQueue": "all"})
    without = static(written(tmp_path, [*queues(), spark_job(None)]))
    assert without["exit_code"] == 0
    assert without["ignored"] == {"SparkApplication": 1}
    assert blocked(static(written(tmp_path, [*queues(), default, spark_job(None)]))) == [
        "SparkApplication ml/fit"
    ]


def test_a_queue_in_a_charts_values_is_named_and_not_looked_up(static, tmp_path):
    values = {"values": {"podLabels": {QUEUE: "elsewhere"}}}
    release = kube_object("helm.toolkit.fluxcd.io/v2", "HelmRelease", "fit", "flux", spec=values)
    assert static(written(tmp_path, [*queues(), release]))["exit_code"] == 3


def test_so_is_one_that_a_workflow_fills_in_as_it_runs(static, tmp_path):
    spec = {"podMetadata": {"labels": {QUEUE: "{{workflow.parameters.queue}}"}}}
    workflow = kube_object("argoproj.io/v1alpha1", "Workflow", "fit", "ml", spec=spec)
    assert static(written(tmp_path, [*queues(), workflow]))["exit_code"] == 3


NO_WORK = {
    "a chart's common labels": [kube_object("v1", "Service", "a", "ml", {QUEUE: "gone"})],
    "a policy that adds the label": [
        kube_object("kyverno.io/v1", "ClusterPolicy", "a", spec={"patch": template("{{ x }}")})
    ],
    "a job that has ended": [spark_job({QUEUE: "all"}) | {"status": {"phase": "Succeeded"}}],
    "what its owner stands for": [
        job("a", "all", {GPU: 1}),
        owned(kube_object("example.com/v1", "Task", "a", "ml", {QUEUE: "all"}), job("a", "all", {})),
    ],
    "what its Workload stands for": [spark_job({QUEUE: "all"}), owned(workload("all"), spark_job(None))],
    "a pod that runs": [owned(kube_object("v1", "Pod", "a", "ml", {QUEUE: "all"}), spark_job(None))],
}


@pytest.mark.parametrize("name", NO_WORK)
def test_a_label_on_what_does_not_wait_raises_no_alarm(static, tmp_path, name):
    assert static(written(tmp_path, queues() + NO_WORK[name]))["exit_code"] == 0


def test_a_spark_job_is_judged_through_its_workload(static, tmp_path):
    objects = [*queues(), spark_job({QUEUE: "all"}), owned(workload("all", 64), spark_job(None))]
    assert static(written(tmp_path, objects))["exit_code"] == 1


def test_a_dump_leaves_out_what_a_run_made(static, tmp_path):
    run = new_run_id()
    ours = [
        queue(f"{run_prefix(run)}q0", {"absent": {GPU: 4000}}),
        job(f"{run_prefix(run)}job", "absent", {GPU: 1}),
    ]
    for one in ours:
        one["metadata"]["labels"] = one["metadata"].get("labels", {}) | {RUN_LABEL: run}
    result = static(written(tmp_path, [*sound().values(), *ours, owned(workload("absent"), ours[1])]))
    assert result["exit_code"] == 0
    assert [one["name"] for one in result["queues"]] == ["inference", "training"]
    assert result["ignored"]["ClusterQueue of mlconform's own runs"] == 1


def test_with_nodes_and_a_configuration_nothing_is_left_out(static, tmp_path):
    assert static(written(tmp_path, sound().values()))["findings"] == []


def test_every_view_names_what_was_not_judged_and_what_was_ignored(check, tmp_path):
    file = written(tmp_path, [*queues(), spark_job({QUEUE: "all"}), kube_object("v1", "Service", "a")])
    out = tmp_path / "out"
    ran = check("--static", file, "--out", out, env={"GITHUB_ACTIONS": "true"})
    commands = [line for line in ran.stdout.splitlines() if line.startswith("::")]
    terminal = " ".join(
        word for line in ran.stdout.splitlines() if line not in commands for word in line.split()
    )
    files = [(out / name).read_text() for name in ("report.html", "summary.md", "junit.xml", "report.json")]
    assert ran.exit_code == 3, ran.output
    assert json.loads((out / "check.json").read_text())["exit_code"] == 3
    assert {one["id"]: one["verdict"] for one in json.loads(files[-1])["cases"]} == {"CHECK1": "error"}
    for view in (terminal, "\n".join(commands), *files):
        assert "Whether SparkApplication ml/fit is admitted" in view
        assert "Ignored: 1 Service" in view


@pytest.mark.parametrize("work", [[], [spark_job({QUEUE: "all"})]], ids=["nothing", "work alone"])
def test_files_with_no_queue_are_a_gate_that_tested_nothing(check, tmp_path, work):
    out = tmp_path / "out"
    ran = check(written(tmp_path, [kube_object("v1", "Service", "a"), *work]), "--out", out)
    assert ran.exit_code == 3, ran.output
    assert "No ClusterQueue is among the files" in ran.stdout
    assert ("SparkApplication ml/fit" in ran.stdout) == bool(work), ran.stdout
    assert "nothing was tested" in (out / "report.html").read_text().lower()


def test_a_check_json_without_the_newer_keys_gives_the_same_report(static, tmp_path):
    result = static(written(tmp_path, SOUND["one queue"]()))
    older = result | {
        "findings": [{k: v for k, v in one.items() if k != "blocking"} for one in result["findings"]]
    }
    assert manifest_check.report_of(older).cases == manifest_check.report_of(result).cases
