"""The scenarios on RayJobs, PyTorchJobs and MPIJobs, each with its real operator."""

import json
import shutil
import subprocess
import time

import pytest
import yaml

from harness.core.ownership.ledger import Ledger
from harness.kube.api.client import KubeError
from harness.kube.objects import name_of
from harness.lab import Lab
from harness.lab.faults.tools import IS_RANK, add, admin, admission, kueue_configured, python_image, until
from tests.kube.helpers import QUICK, run_id_of, traces_of

pytestmark = [pytest.mark.lab, pytest.mark.full]
OPERATORS = {"rayjob": "kuberay", "pytorchjob": "training-operator", "mpijob": "mpi-operator"}
SCENARIOS = ["C2", "C3", "C4", "C6", "C8", "C9", "C10", "C11", "C12", "C13", "C15", "C27"]
REJECTED = "A job that its operator rejects gives its quota back"
# Several Ray clusters that start at once on two cores take longer than the lab's usual timeout.
PATIENT = {"waitForPodsReady": {"timeout": "5m"}}


@pytest.fixture
def api(lab, lab_with):
    lab_with("cluster", *OPERATORS.values())
    return admin(lab)


def pods_of(api, run_id):
    return list(api.items("/api/v1/namespaces/default/pods", labelSelector=f"mlconform.dev/run={run_id}"))


@pytest.mark.parametrize("kind", OPERATORS)
def test_every_scenario_passes_and_leaves_nothing(mlconform, lab, api, kind):
    with kueue_configured(lab, PATIENT):
        ran = mlconform("run", *(f"{case}[{kind}]" for case in SCENARIOS), "-n", "2", target=QUICK)
    assert ran.verdicts == {f"{case}[{kind}]": "pass" for case in SCENARIOS}, ran.output
    metrics = ran.case(f"C12[{kind}]")["metrics"]
    assert metrics["digest"] == metrics["uninterrupted_digest"]
    assert traces_of(api, ran.report["run_id"]) == []


@pytest.mark.parametrize("kind", ["trainjob", "pytorchjob"])
def test_a_preempted_pod_that_is_slow_to_go_does_not_fail_its_job(mlconform, lab, api, kind):
    """The training operator counts such a pod as failed, if its job is resumed meanwhile."""
    with admission(lab, "", "pods", add("/metadata/finalizers", ["example.com/slow"]), when=IS_RANK):
        running = mlconform.start("run", f"C12[{kind}]", target=QUICK)
        run_id = run_id_of(running)
        running.until("Inference reclaims its quota")
    (held,) = (
        pod for pod in pods_of(api, run_id) if "example.com/slow" in pod["metadata"].get("finalizers", ())
    )
    running.until("The preemptor runs")
    time.sleep(8)  # how slow it is
    api.send("PATCH", f"/api/v1/namespaces/default/pods/{name_of(held)}", {"metadata": {"finalizers": None}})
    ran = running.wait()
    assert list(ran.verdicts.values()) == ["pass"], ran.output


def test_a_job_that_cannot_start_or_is_rejected_gives_its_quota_back(mlconform, api):
    ids = [f"C18[{kind}]" for kind in OPERATORS]
    ran = mlconform("run", *ids, "-n", "3", target=QUICK)
    assert ran.verdicts == dict.fromkeys(ids, "pass"), ran.output
    assert traces_of(api, ran.report["run_id"]) == []


def test_a_rejected_rayjob_keeps_its_quota_on_the_previous_kueue(mlconform, tmp_path_factory):
    own = Lab(tmp_path_factory.mktemp("previous"))
    with own.use(["kueue", "kuberay"], stack="previous") as target:
        ran = mlconform("run", "C18[rayjob]", "--target", target)
    assert ran.verdicts == {"C18[rayjob]": "known"}, ran.output
    assert "ValidationFailed" in ran.case("C18[rayjob]")["reason"]
    assert REJECTED in ran.output


@pytest.mark.parametrize("kind", OPERATORS)
def test_selfcheck_catches_a_resume_from_nothing_and_a_missing_integration(mlconform, api, kind):
    ran = mlconform("selfcheck", f"C12[{kind}]", "--fault", "restarts-from-zero", "--fault", "no-integration")
    assert ran.code == 0, ran.output
    assert ran.stdout.count("caught") >= 2, ran.output


def test_on_a_restricted_site_only_the_training_operators_own_container_is_refused(mlconform, api):
    ids = ["C3[rayjob]", "C2[pytorchjob]", "C3[pytorchjob]", "C3[mpijob]"]
    ran = mlconform("run", *ids, "--target", "lab", "--site", "locked")
    assert ran.verdicts == dict.fromkeys(ids, "pass") | {"C3[pytorchjob]": "skip"}, ran.output
    assert "init-pytorch" in ran.case("C3[pytorchjob]")["reason"]


def test_an_image_that_lacks_the_launchers_program_is_an_error_that_names_the_key(mlconform, lab, api):
    plain = {"image": python_image(lab)}
    target = {"cluster": QUICK["cluster"] | {"ray": plain, "mpi": plain}}
    ran = mlconform("run", "C2[rayjob]", "C2[mpijob]", "-n", "2", target=target)
    assert ran.verdicts == {"C2[rayjob]": "error", "C2[mpijob]": "error"}, ran.output
    assert "cluster.ray.image" in ran.case("C2[rayjob]")["reason"]
    assert "cluster.mpi.image" in ran.case("C2[mpijob]")["reason"]


@pytest.fixture
def abandoned(mlconform, api):
    """Starts training, kills the runner, and gives the run's id. The job goes on."""
    runs = []

    def start(kind, **changes):
        running = mlconform.start("run", f"C6[{kind}]", target=QUICK | changes)
        runs.append(run_id := run_id_of(running))
        until(
            "its first pod", lambda: any("-training-" in p["metadata"]["name"] for p in pods_of(api, run_id))
        )
        running.process.kill()
        running.wait()
        until("its rank to be launched", lambda: "resumed" in rank_log(api, run_id), 300)
        return run_id

    yield start
    for run_id in runs:
        mlconform("sweep", "--yes", "--run", run_id, target=QUICK)
        shutil.rmtree(Ledger(run_id).folder, ignore_errors=True)


def named(api, run_id, part):
    return next(p["metadata"]["name"] for p in pods_of(api, run_id) if part in p["metadata"]["name"])


def rank_log(api, run_id):
    ranks = [p for p in pods_of(api, run_id) if "mlconform.dev/rank" in p["metadata"]["labels"]]
    running = [p["metadata"]["name"] for p in ranks if p["status"]["phase"] == "Running"]
    return "".join(api.text(f"/api/v1/namespaces/default/pods/{name}/log") for name in running)


def test_rays_dashboard_and_the_workers_sshd_let_in_only_the_job_itself(lab, api, abandoned):
    head = named(api, abandoned("rayjob"), "-head-")
    with pytest.raises(KubeError, match="Missing authentication token"):
        api.text(f"/api/v1/namespaces/default/pods/{head}:8265/proxy/api/jobs/")
    launcher = named(api, abandoned("mpijob"), "-launcher-")
    without_key = "/tmp/mpi/ssh -oPubkeyAuthentication=no $(cut -d' ' -f1 /etc/mpi/hostfile) true"
    kubectl = [lab.started("cluster").info["kubectl"], f"--kubeconfig={lab.kubeconfig}"]
    tried = subprocess.run([*kubectl, "exec", launcher, "--", "sh", "-c", without_key], capture_output=True)
    assert b"Permission denied (publickey)" in tried.stderr


@pytest.mark.parametrize(
    ("kind", "made"),
    [
        ("rayjob", {"services", "secrets"}),
        ("pytorchjob", {"services"}),
        ("mpijob", {"services", "secrets", "configmaps"}),
    ],
)
def test_sweep_removes_what_the_operator_made_even_if_the_garbage_collector_does_not(
    mlconform, api, abandoned, kind, made
):
    run_id, orphaned = abandoned(kind), set()
    for plural in ("services", "secrets", "configmaps"):
        for obj in api.items(path := f"/api/v1/namespaces/default/{plural}"):
            if run_id in obj["metadata"]["name"] and obj["metadata"].get("ownerReferences"):
                api.send(
                    "PATCH", f"{path}/{obj['metadata']['name']}", {"metadata": {"ownerReferences": None}}
                )
                orphaned.add(plural)
    assert orphaned == made
    swept = mlconform("sweep", "--yes", "--run", run_id, target=QUICK)
    assert swept.code == 0, swept.output
    until("the Services' endpoints to follow them", lambda: traces_of(api, run_id) == [])


def test_with_no_runner_and_no_sweep_every_pod_ends_for_good(api, abandoned):
    runs = [abandoned(kind, timeouts={"expiry": 120}) for kind in OPERATORS]

    def ended():
        pods = [pod for run_id in runs for pod in pods_of(api, run_id)]
        (ray_job,) = api.items("/apis/ray.io/v1/rayjobs", labelSelector=f"mlconform.dev/run={runs[0]}")
        failed = ray_job["status"]["jobDeploymentStatus"] == "Failed"
        # Between two tries, the submitter's Job has no pod that runs.
        submitter = api.get(f"/apis/batch/v1/namespaces/default/jobs/{name_of(ray_job)}")
        over = submitter["status"].get("conditions")
        return failed and over and all(pod["status"]["phase"] in ("Failed", "Succeeded") for pod in pods)

    until("every pod to end", ended, 200)


def test_each_variant_declares_exactly_what_it_submits(mlconform, api):
    target = {"cluster": QUICK["cluster"] | {"job_kinds": list(OPERATORS)}}
    previewed = mlconform("preview", *SCENARIOS, "C18", "--server", target=target)
    assert previewed.code == 0, previewed.stderr
    rows = json.loads(mlconform("list", *SCENARIOS, "C18", "--json", target=target).stdout)
    for row, text in zip(rows, ("\n" + previewed.stdout).split("\n# C")[1:], strict=True):
        made = {obj["kind"] for obj in yaml.safe_load_all(text.partition("\n")[2])}
        assert made - {"Namespace", "Lease", "PriorityClass"} == set(row["creates"]), row["id"]
