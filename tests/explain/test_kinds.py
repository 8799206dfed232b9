"""Each operator's kind is followed to its Workload and to its pods. No pod runs, so no image is needed."""

from contextlib import suppress

import pytest

from harness.core.errors import Failure
from harness.lab.faults.tools import kueue_configured, until
from tests.explain.reading import command
from tests.explain.staging import PLANTED, empty_stage

pytestmark = [pytest.mark.lab, pytest.mark.full]
KINDS = ["trainjob", "rayjob", "pytorchjob", "mpijob", "leaderworkerset", "inferenceservice", "statefulset"]


def submit_each_kind(stage, name):
    """In the queue of that name, with a selector that no node has."""

    def template(container="main", **spec):
        pod = stage.pod_spec(container={"name": container}, nodeSelector={"pool": "nowhere"}, **spec)
        return {"template": {"spec": pod}}

    def one(container="main", **spec):
        return {"replicas": 1} | template(container, **spec)

    def submit(api_version, kind, spec, **metadata):
        stage.work(api_version, kind, f"{kind.lower()}-{name}", spec, name, **metadata)

    jobs = {"replicatedJobs": [{"name": "node", "template": {"spec": template("node")}}]}
    stage.train_job(f"trainjob-{name}", name, jobs)
    cluster = {"headGroupSpec": {"rayStartParams": {}} | template()}
    ray = {"entrypoint": f"echo {PLANTED[1]}", "shutdownAfterJobFinishes": True, "submissionMode": "HTTPMode"}
    submit("ray.io/v1", "RayJob", ray | {"rayClusterSpec": cluster})
    submit("kubeflow.org/v1", "PyTorchJob", {"pytorchReplicaSpecs": {"Master": one("pytorch")}})
    submit("kubeflow.org/v2beta1", "MPIJob", {"mpiReplicaSpecs": {"Launcher": one(), "Worker": one()}})
    serving = template(restartPolicy="Always")["template"]
    group = {"size": 2, "workerTemplate": serving}
    submit("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", {"replicas": 1, "leaderWorkerTemplate": group})
    labelled = serving | {"metadata": {"labels": {"app": f"set-{name}"}}}
    ordered = {"selector": {"matchLabels": {"app": f"set-{name}"}}, "template": labelled}
    submit("apps/v1", "StatefulSet", ordered)
    modes = {"serving.kserve.io/deploymentMode": "Standard", "serving.kserve.io/autoscalerClass": "none"}
    predictor = template("kserve-container", restartPolicy="Always")["template"]["spec"]
    submit("serving.kserve.io/v1beta1", "InferenceService", {"predictor": predictor}, annotations=modes)


@pytest.fixture(scope="module")
def stage(lab, lab_with):
    lab_with("kueue", "trainer", "kserve", "kuberay", "training-operator", "mpi-operator", "lws")
    with kueue_configured(lab, {"waitForPodsReady": {"timeout": "1h"}}), empty_stage(lab) as staged:
        for name, cpu in (("small", "0"), ("roomy", "100")):
            staged.queue(name, cpu, memory="100Gi")
            submit_each_kind(staged, name)
        yield staged


def explained(stage, *name):
    return command("explain", *name, "--json", "--target", "lab", "-n", stage.namespace)


@pytest.mark.parametrize(("queue", "cause"), [("small", "exceeds-quota"), ("roomy", "selector")])
@pytest.mark.parametrize("kind", KINDS)
def test_it_is_followed(stage, kind, queue, cause):
    name = f"{kind}/{kind}-{queue}"
    with suppress(Failure):
        until("the cause", lambda: explained(stage, name).job["cause"] == cause, 30)
    said = explained(stage, name)
    assert said.job["cause"] == cause, said.text
    assert bool(said.json["idle_quota"]) == (queue == "roomy")
    assert said.code == 1


def test_each_is_listed_once_from_an_export_that_holds_no_planted_value(stage, tmp_path):
    def causes(said):
        return sorted(job["cause"] for job in said.json["jobs"])

    expected = ["exceeds-quota"] * len(KINDS) + ["selector"] * len(KINDS)
    until("every cause", lambda: causes(explained(stage)) == expected, 60)
    text = command("export", "--target", "lab").text
    (tmp_path / "state.json").write_text(text)
    assert (
        causes(command("explain", "--json", "--state", tmp_path / "state.json", "-n", stage.namespace))
        == expected
    )
    assert [value for value in PLANTED if value in text] == []


def test_c25_warns_of_stuck_work(stage, mlconform):
    until("the cause", lambda: explained(stage, "mpijob/mpijob-roomy").job["cause"] == "selector")
    warnings = mlconform("run", "C25", "--target", "lab").case("C25")["warnings"]
    assert [one for one in warnings if "MPIJob" in one and "pool=nowhere" in one and "stuck-work" in one]
