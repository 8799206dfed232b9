"""When a site keeps a case from running, the verdict blames the right party and the reason names the cause."""

import json
import signal
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness.lab.cluster.admission import in_force, validating
from harness.lab.cluster.api import LabApi, kube_object
from harness.lab.faults.tools import add, admission, deadlines, existing, kueue_configured, until
from tests.kube.helpers import QUICK, foreign_pod, namespace, run_id_of, traces_of, wait_running

pytestmark = pytest.mark.lab

KUEUE = "kueue.x-k8s.io/v1beta2"
QUEUE_LABEL = "kueue.x-k8s.io/queue-name"
HAS_QUEUE = f"'{QUEUE_LABEL}' in object.metadata.labels"
NEVER = deadlines(admit=3600, pod_created=3600, start=3600, payload=3600)  # the test would hang, not pass
LENT = {"cluster": {"namespace": "default", "queues": {"training": "theirs"}}}
NEVER_READY = """
from harness.core import Need, case, step
from harness.kube import Program

@case("LATE1", title="It is preempted", needs=[Need.PODS, Need.KUEUE, Need.OWN_QUEUES, Need.TRAINER],
      creates=["ResourceFlavor", "ClusterQueue", "LocalQueue", "ConfigMap", "TrainingRuntime", "TrainJob"],
      accelerators=1)
def test_late(queues, trainer):
    with step("It is preempted"):
        nowhere = Program(node_selector={"mlconform.dev/nowhere": "true"})
        job = trainer.submit(nowhere, queue=queues.make("team", accelerators=1), accelerator=True)
        job.wait_preempted()
"""


def ending(ran, case_id):
    case = ran.case(case_id)
    return case["verdict"], case["reason"]


def their_queue(**quota):
    rows = [{"name": name, "nominalQuota": amount} for name, amount in quota.items()]
    group = {"coveredResources": list(quota), "flavors": [{"name": "production", "resources": rows}]}
    return [
        kube_object(
            KUEUE, "ClusterQueue", "theirs", spec={"namespaceSelector": {}, "resourceGroups": [group]}
        ),
        kube_object(KUEUE, "LocalQueue", "theirs", "default", spec={"clusterQueue": "theirs"}),
    ]


@contextmanager
def policy(lab, resources, allowed, message):
    """It judges only the harness's objects."""
    rule = {"apiGroups": ["*"], "apiVersions": ["*"], "resources": resources, "operations": ["CREATE"]}
    match = {"resourceRules": [rule], "matchPolicy": "Equivalent"}
    ours = "object.metadata.?name.orValue(object.metadata.?generateName.orValue('')).contains('mlc-')"
    with in_force(
        LabApi.of(lab.started("cluster")), validating("rule", match, f"!{ours} || {allowed}", message)
    ):
        yield


@pytest.mark.full
def test_a_full_queue_is_busy(mlconform, lab, api):
    filler = foreign_pod(lab, "filler", labels={QUEUE_LABEL: "theirs"})
    filler["spec"]["containers"][0]["resources"] = {"requests": {"cpu": "100m"}}
    with existing(lab, *their_queue(cpu="100m", memory="1Gi"), filler):
        wait_running(api, filler)
        ran = mlconform("run", "C2", "C7", "-n", "2", target=LENT | deadlines(admit=6))
    for case in ran.report["cases"]:
        assert case["verdict"] == "error", case["reason"]
        assert case["reason_code"] == "busy", case["reason"]
        assert case["reason"].startswith("The queue theirs is busy")


def test_a_queue_that_covers_only_cpu_is_named_by_doctor_and_errs_at_once(mlconform, lab):
    with existing(lab, *their_queue(cpu="1")):
        doctor, ran = (mlconform(command, "C2", target=LENT | NEVER) for command in ("doctor", "run"))
        # Without Kueue's configuration only Kueue can say whether it counts memory.
        kueue = {"namespace": "no", "may_block_admission": True}
        unread = mlconform("run", "C2", target={"cluster": LENT["cluster"] | {"kueue": kueue}} | NEVER)
    assert doctor.code == 3, doctor.output
    assert "theirs does not cover memory" in doctor.stdout, doctor.output
    assert ran.verdicts == {"C2": "error"}, ran.output
    assert "does not cover memory" in ran.case("C2")["reason"]
    assert unread.verdicts == {"C2": "error"}, unread.output
    assert "memory unavailable in ClusterQueue" in unread.stdout
    assert "blockAdmission is taken to be on" in unread.stdout


def test_an_existing_queue_is_the_reason_that_cases_with_queues_of_their_own_skip(mlconform, lab):
    with existing(lab, *their_queue(cpu="1", memory="1Gi", **{"nvidia.com/gpu": "1"})):
        ran = mlconform("run", "C8", "C12", "C14", "C21", target=LENT)
    for case in ran.report["cases"]:
        assert case["verdict"] == "skip", case["reason"]
        assert case["reason_code"] == "not_configured", case["reason"]
        assert case["reason"].startswith("cluster.queues.training")
        assert "permission" not in case["reason"]


@pytest.mark.full
def test_a_job_that_is_requeued_at_once_does_not_fail_the_one_behind_it(mlconform, lab):
    hasty = {"timeout": "10s", "requeuingStrategy": {"backoffBaseSeconds": 0, "timestamp": "Creation"}}
    with kueue_configured(lab, {"waitForPodsReady": hasty}):
        ran = mlconform("run", "C18", target=deadlines(admit=30))
    assert ran.verdicts == {"C18": "pass"}, ran.case("C18")["reason"]


@pytest.mark.full
def test_a_job_that_lost_its_quota_otherwise_is_no_failure_of_preemption(mlconform, lab, tmp_path):
    (tmp_path / "cases/own").mkdir(parents=True)
    (tmp_path / "cases/own/test_late1.py").write_text(NEVER_READY)
    with kueue_configured(lab, {"waitForPodsReady": {"timeout": "3s"}}):
        ran = mlconform("run", "LATE1", target=deadlines(evict=30) | {"extensions": str(tmp_path)})
    case = ran.case("LATE1")
    assert case["verdict"] == "error", ran.output
    assert case["reason_code"] == "displaced", ran.output
    assert "Evicted=True (PodsReadyTimeout): Exceeded the PodsReady timeout" in case["reason"]


@pytest.mark.full
def test_what_kueue_does_not_manage_is_a_skip_that_names_the_setting(mlconform, lab):
    selector = {"matchLabels": {"example.com/managed": "yes"}}
    labelled = {"cluster": {"namespace_labels": selector["matchLabels"]}}
    config = {"managedJobsNamespaceSelector": selector, "integrations": {"frameworks": ["batch/job"]}}
    with kueue_configured(lab, config):
        doctor, left_out = (mlconform(command, "C8", target={}) for command in ("doctor", "run"))
        lacking = mlconform("run", "C12", target=labelled)
        declared = mlconform("run", "C12", target=labelled | {"capabilities": ["kueue_trainjob"]})
    for text in (doctor.stdout, left_out.case("C8")["reason"]):
        assert "managedJobsNamespaceSelector" in text
        assert 'cluster.namespace_labels: {example.com/managed: "yes"}' in text
    assert left_out.verdicts == {"C8": "skip"}, left_out.output
    assert lacking.verdicts == {"C12": "skip"}, lacking.output
    assert declared.verdicts == {"C12": "fail"}, declared.output
    for ran in (lacking, declared):
        assert "integrations.frameworks lacks trainer.kubeflow.org/trainjob" in ran.case("C12")["reason"]


@pytest.mark.parametrize("queues", [QUICK, LENT], ids=["own", "lent"])
@pytest.mark.full
def test_a_policy_that_wants_a_queue_gets_one(mlconform, lab, queues):
    with (
        existing(lab, *their_queue(cpu="1", memory="1Gi")),
        policy(lab, ["trainjobs", "inferenceservices"], HAS_QUEUE, "name a queue"),
    ):
        ran = mlconform("run", "C2", "C22", "-n", "2", target=queues)
    assert ran.verdicts == {"C2": "pass", "C22": "pass"}, ran.output


def test_work_that_admission_would_move_to_a_foreign_queue_is_never_created(mlconform, lab):
    moved = add("/metadata/labels/kueue.x-k8s.io~1queue-name", "theirs")
    with admission(lab, "trainer.kubeflow.org", "trainjobs", moved):
        case = mlconform("run", "C2", target=QUICK).case("C2")
    assert case["verdict"] == "skip", case["reason"]
    assert case["reason_code"] == "unsafe", case["reason"]
    assert "to theirs" in case["reason"]


@pytest.mark.full
def test_a_scheduling_gate_is_named(mlconform, lab):
    with admission(lab, "", "pods", add("/spec/schedulingGates", [{"name": "example.com/approval"}])):
        ran = mlconform("run", "C2", "C7", "-n", "2", target=QUICK | deadlines(admit=2, start=3600))
    for case in ran.report["cases"]:
        assert case["verdict"] == "error", case["reason"]
        assert case["reason"][:40] == "The scheduling gate example.com/approval"


@pytest.mark.parametrize(
    ("resource", "case_id"),
    [
        ("jobsets", "C2"),
        pytest.param("jobs", "C2", marks=pytest.mark.full),
        pytest.param("workloads", "C4", marks=pytest.mark.full),
        pytest.param("deployments", "C22", marks=pytest.mark.full),
        pytest.param("replicasets", "C22", marks=pytest.mark.full),
    ],
)
def test_a_refusal_anywhere_in_the_chain_ends_the_wait(mlconform, lab, resource, case_id):
    patience = {"timeouts": {"cluster": NEVER["timeouts"]["cluster"] | {"admit": 20}}}
    with policy(lab, [resource], "false", "not on this cluster"):
        verdict, reason = ending(mlconform("run", case_id, target=QUICK | patience), case_id)
    assert verdict == "fail", reason
    assert reason[:19] == "The server rejected", reason
    assert "not on this cluster" in reason, reason


@pytest.mark.full
def test_a_full_resource_quota_is_an_error(mlconform, lab):
    with (
        namespace(lab) as team,
        existing(lab, kube_object("v1", "ResourceQuota", "q", team, spec={"hard": {"pods": "0"}})),
    ):
        ran = mlconform(
            "run", "C2", "C7", "-n", "2", target={"cluster": {"namespace": team}} | deadlines(pod_created=8)
        )
    assert [(case["verdict"], case["reason_code"]) for case in ran.report["cases"]] == [
        ("error", "no_capacity")
    ] * 2, ran.output


@pytest.mark.full
def test_a_volume_that_belongs_to_root_works_unless_it_is_lent(mlconform, lab):
    spec = {
        "accessModes": ["ReadWriteMany"],
        "storageClassName": "lab-rwx",
        "resources": {"requests": {"storage": "1Gi"}},
    }
    lab.control("cluster", "storage_config", patch={"root_owned": True})
    try:
        own = mlconform("run", "C7", target=QUICK)
        with existing(lab, kube_object("v1", "PersistentVolumeClaim", "theirs", "default", spec=spec)):
            lent = mlconform("run", "C7", target={"cluster": QUICK["cluster"] | {"claim": "theirs"}})
    finally:
        lab.control("cluster", "storage_config", patch=None)
    assert own.verdicts == {"C7": "pass"}, own.output
    verdict, reason = ending(lent, "C7")
    assert verdict == "error"
    assert lent.report["leftovers"] == []
    assert reason.startswith("User 65532 may not write to claim theirs of storage class lab-rwx")
    assert "0:0 with mode 0755" in reason
    assert "cluster.run_as_user" in reason


@pytest.mark.full
def test_a_foreign_finalizer_in_the_namespace_is_named_with_its_object(mlconform, lab, api):
    running = mlconform.start("run", "C2", target=deadlines(delete=12))
    run_id = run_id_of(running)
    until("the namespace", lambda: api.get(f"/api/v1/namespaces/mlc-{run_id}"))
    held, maps = (
        kube_object("v1", "ConfigMap", "backup-marker", f"mlc-{run_id}"),
        f"/api/v1/namespaces/mlc-{run_id}/configmaps",
    )
    held["metadata"]["finalizers"] = ["example.com/backup"]
    api.send("POST", maps, held)
    ran = running.wait()
    api.send("PATCH", f"{maps}/backup-marker", {"metadata": {"finalizers": None}})
    (leftover,) = ran.report["leftovers"]
    assert ran.code == 3, ran.output
    assert leftover["kind"] == "Namespace"
    assert leftover["reason"].startswith("the finalizer example.com/backup holds ConfigMap backup-marker")
    assert mlconform("sweep", "--yes", "--run", run_id, target={}).code == 0
    assert traces_of(api, run_id) == []


@pytest.mark.full
def test_the_last_lines_of_a_payload_that_crashes_at_once_are_always_told(mlconform, tmp_path):
    rounds = 12
    Path(tmp_path, "own/payloads").mkdir(parents=True)
    Path(tmp_path, "own/payloads/hold.py").write_text("raise SystemExit('its last words')")
    ran = mlconform(
        "run", "C2", "--repeat", rounds, "-n", "2", target=QUICK | {"extensions": str(tmp_path / "own")}
    )
    assert len(ran.report["cases"]) == rounds
    for case in ran.report["cases"]:
        logs = [(ran.out / file).read_text() for file in case["evidence"] if file.endswith(".log")]
        assert case["verdict"] == "fail", case["reason"]
        assert "its last words" in case["reason"], case["reason"]
        assert any("its last words" in log for log in logs)


@pytest.mark.full
def test_a_frozen_runner_adds_nothing_to_the_platforms_times(mlconform, api):
    running = mlconform.start("run", "C12", target=QUICK | {"limits": {"C12": {"time_to_evict": {"max": 3}}}})
    ours = {"labelSelector": f"mlconform.dev/run={run_id_of(running)}"}

    def preemptor(path):
        return [obj for obj in api.items(path, **ours) if "preemptor" in obj["metadata"]["name"]]

    running.until("A complete checkpoint")
    while not preemptor("/apis/batch/v1/jobs"):
        assert running.process.poll() is None
    running.process.send_signal(signal.SIGSTOP)
    try:
        until(
            "the preemptor to have run for a while",
            lambda: "running" in json.dumps(preemptor("/api/v1/pods")),
        )
        frozen_until = api.server_time() + 4
        until("the limit to pass", lambda: api.server_time() > frozen_until)
    finally:
        running.process.send_signal(signal.SIGCONT)
    case = running.wait().case("C12")
    times = case["metrics"]
    assert case["verdict"] == "pass", case["reason"]
    step = next(step for step in case["steps"] if step["name"] == "Inference reclaims its quota")
    assert times["time_to_evict"] <= times["time_to_start_preemptor"] < step["seconds"] - 3
    assert times["time_to_start_preemptor"] > 0.1


def test_doctor_finds_no_device_behind_a_resource_that_no_device_plugin_reports(mlconform):
    ran = mlconform("doctor", "C1", "--json", target={"cluster": {"accelerator": {"counted_only": None}}})
    device = next(found for found in json.loads(ran.stdout)["capabilities"] if found["name"] == "device")
    assert device["state"] == "absent"
    assert device["evidence"][:24] == "No device plugin reports"
