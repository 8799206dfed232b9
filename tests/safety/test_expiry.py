"""What a dead runner's work does when nobody sweeps."""

from contextlib import nullcontext

import pytest
import yaml

from harness.kube.objects import name_of
from harness.lab.cluster.api import kube_object
from harness.lab.components.kueue.residents import KUEUE
from harness.lab.components.trainer.residents import recovering
from harness.lab.faults.tools import admin, existing, kueue_configured, until
from tests.kube.helpers import QUICK, run_id_of, traces_of, user_with, write_kubeconfig
from tests.recovery import own_jobs

pytestmark = pytest.mark.lab
EVERY_JOB_QUEUED = {"manageJobsWithoutQueueName": True}
# With these on, Kueue admits no pod that names a ResourceClaim, and C24 skips.
REFUSE_CLAIMS = (
    "KueueDRAIntegration",
    "KueueDRAIntegrationExtendedResource",
    "KueueDRAIntegrationPartitionableDevices",
    "KueueDRARejectWorkloadsWhenDRADisabled",
)


def test_a_dead_runners_pod_ends_by_itself(mlconform, lab):
    api = admin(lab)
    running = mlconform.start("run", "C8", target=QUICK | {"timeouts": {"expiry": 8}})
    run_id = run_id_of(running)
    running.until("A job over quota gets no pod")
    running.process.kill()
    ours = {"labelSelector": f"mlconform.dev/run={run_id}"}
    until(
        "the deadline",
        lambda: any(
            pod["status"].get("reason") == "DeadlineExceeded" for pod in api.items("/api/v1/pods", **ours)
        ),
    )
    assert mlconform("sweep", "--yes", "--target", "lab").code == 0


@pytest.mark.full
@pytest.mark.parametrize(
    ("case", "theirs"),
    [("C80", None), ("C80[jobset]", None), ("C21", "job"), ("C21", "jobset"), ("C21", "trainjob")],
)
def test_a_dead_runners_job_does_not_restart_after_its_deadline(mlconform, lab, tmp_path, case, theirs):
    api = admin(lab)

    def ranks():
        return list(api.items("/api/v1/pods", labelSelector=f"{ours},mlconform.dev/rank"))

    def has_failed():
        path = "/apis/batch/v1/jobs" if theirs == "job" else "/apis/jobset.x-k8s.io/v1alpha2/jobsets"
        (job,) = (one for one in api.items(path) if run_id in name_of(one))
        return any(one["type"] == "Failed" for one in job["status"].get("conditions", ()))

    target = QUICK
    if theirs:
        *runtimes, job = own_jobs.manifests(theirs)
        target = own_jobs.target(manifest=own_jobs.written(tmp_path, [*map(recovering, runtimes), job]))
    running = mlconform.start("run", case, target=target | {"timeouts": {"expiry": 30}})
    run_id = run_id_of(running)
    ours = f"mlconform.dev/run={run_id}"
    until("its ranks", ranks)
    running.process.kill()
    try:
        until("the job to fail", has_failed, 55)
        assert {pod["status"]["phase"] for pod in ranks()} <= {"Failed", "Succeeded"}
    finally:
        swept = mlconform("sweep", "--yes", "--run", run_id, target=QUICK)
    assert swept.code == 0, swept.output


@pytest.mark.full
@pytest.mark.parametrize(
    ("case", "step", "kueue"),
    [
        ("C14", "It reclaims the quota", None),
        ("C23", "A new model rolls out", None),
        ("C23", "A new model rolls out", EVERY_JOB_QUEUED),
    ],
)
def test_a_dead_runners_predictor_goes_by_itself(mlconform, lab, case, step, kueue):
    api = admin(lab)

    def left():
        predictor = f"mlconform.dev/run={run_id},component=predictor"
        paths = ("/api/v1/pods", "/apis/apps/v1/deployments")
        return {path for path in paths if any(api.items(path, labelSelector=predictor))}

    with kueue_configured(lab, kueue) if kueue else nullcontext():
        running = mlconform.start("run", case, target=QUICK | {"timeouts": {"expiry": 30}})
        run_id = run_id_of(running)
        running.until(step)
        running.process.kill()
        assert len(left()) == 2
        until("the predictor's pod and Deployment to go", lambda: not left(), 120)
        assert mlconform("sweep", "--yes", "--target", "lab").code == 0
    assert traces_of(api, run_id) == []


@pytest.mark.full
def test_timers_and_helper_pods_change_no_verdict_where_every_job_is_queued(mlconform, lab):
    with kueue_configured(lab, EVERY_JOB_QUEUED | {"featureGates": dict.fromkeys(REFUSE_CLAIMS, False)}):
        ran = mlconform("run", "C2-C15", "C19", "C21-C24", "-n", "auto", target=QUICK)
    assert ran.code == 0, ran.output
    assert list(ran.verdicts.values()) == ["pass"] * 19, ran.output


@pytest.mark.full
def test_a_timer_changes_no_verdict_in_an_existing_queue(mlconform, lab):
    with existing(
        lab, kube_object(KUEUE, "LocalQueue", "shared", "default", spec={"clusterQueue": "training"})
    ):
        queues = {"queues": {"training": "shared"}}
        ran = mlconform("run", "C22", "C23", "-n2", target={"cluster": QUICK["cluster"] | queues})
    assert ran.code == 0, ran.output
    assert list(ran.verdicts.values()) == ["pass"] * 2, ran.output


def test_a_role_without_jobs_still_passes_and_is_warned_of_no_deadline(mlconform, lab, tmp_path):
    roles = list(yaml.safe_load_all(mlconform("doctor", "--rbac", "C22", target=QUICK).stdout))
    for role in roles:
        role["rules"] = [rule for rule in role["rules"] if "jobs" not in rule["resources"]]
    with user_with(lab, roles) as token:
        cluster = QUICK["cluster"] | write_kubeconfig(lab, tmp_path / "config", user={"token": token})
        ran = mlconform("run", "C22", target={"cluster": cluster})
    assert ran.code == 0, ran.output
    assert ran.case("C22")["verdict"] == "pass", ran.output
    assert "had no deadline, since this user may not manage Jobs" in ran.stdout
