"""What other people's clusters are like: locked down, older, full, or scaled to zero."""

import json
import re

import pytest
import yaml

from harness.core import paths
from harness.kube.objects import condition
from harness.lab.cluster.api import kube_object
from harness.lab.components.kueue.residents import KUEUE, resident_queue
from harness.lab.faults.tools import existing, until
from tests.kube.helpers import (
    QUICK,
    accelerators_per_node,
    foreign_pod,
    namespace,
    pull_secret,
    run_id_of,
    traces_of,
    user_with,
    wait_running,
    write_kubeconfig,
)

pytestmark = pytest.mark.lab


@pytest.mark.full
def test_c12_under_restricted_v1beta1_and_hami_with_a_copied_pull_secret(mlconform, lab, api):
    secret = pull_secret("pull-marker-77")
    cluster = {
        "namespace_labels": {"pod-security.kubernetes.io/enforce": "restricted"},
        "run_as_user": 1000123456,
        "kueue": {"api_version": "v1beta1"},
        "accelerator": {
            "resources": {"nvidia.com/gpualloc": 1, "nvidia.com/gpucores": 50, "nvidia.com/gpumem": 1024}
        },
        "pull_secret": "pull",
        "pull_secret_namespace": "default",
        "node_selector": {"lab.mlconform.dev/pool-b": True},
    }
    with existing(lab, secret):
        ran, preview = (
            mlconform(command, "C12", target={"cluster": cluster}) for command in ("run", "preview")
        )
    assert ran.code == 0, ran.output
    assert ran.case("C12")["verdict"] == "pass", ran.output
    assert ran.case("C12")["metrics"]["nodes"] == "node-2, then node-2"
    assert all(
        text in preview.stdout
        for text in ("kueue.x-k8s.io/v1beta1", "  cohort: ", "nvidia.com/gpumem", "kind: Secret")
    )
    assert secret["data"][".dockerconfigjson"] not in preview.output
    assert traces_of(api, ran.report["run_id"]) == []


@pytest.mark.full
def test_production_takes_the_last_accelerator_and_c12_says_so(mlconform, lab, api):
    first, last = foreign_pod(lab, "first"), foreign_pod(lab, "last")
    with accelerators_per_node(lab, 1), existing(lab, first):
        wait_running(api, first)
        running = mlconform.start("run", "C12", target=QUICK)
        run_id = run_id_of(running)
        ours = {"labelSelector": f"mlconform.dev/run={run_id},jobset.sigs.k8s.io/jobset-name"}
        until(
            "training to be placed",
            lambda: any("nodeName" in pod["spec"] for pod in api.items("/api/v1/pods", **ours)),
        )
        with existing(lab, last):
            wait_running(api, last)
            ran = running.wait()
    assert ran.code == 3, ran.output
    assert ran.case("C12")["verdict"] == "error", ran.output
    assert ran.case("C12")["reason_code"] == "displaced", ran.output
    assert "PreemptionByScheduler" in ran.case("C12")["reason"]


@pytest.mark.full
def test_a_full_cluster_is_waited_for_and_then_is_an_error(mlconform, lab, api):
    pods = [foreign_pod(lab, name, accelerators=8) for name in ("one", "two")]
    with existing(lab, *pods):
        for pod in pods:
            wait_running(api, pod)
        case = mlconform("run", "C8", target=QUICK | {"timeouts": {"cluster": {"free_accelerator": 2}}}).case(
            "C8"
        )
    assert case["verdict"] == "error", case["reason"]
    assert case["reason_code"] == "no_capacity", case["reason"]
    assert "Insufficient nvidia.com/gpu" in case["reason"]


@pytest.mark.full
def test_accelerators_that_appear_only_for_a_pending_pod(mlconform, lab, api):
    def pending():
        pods = [
            pod
            for pod in api.items("/api/v1/pods")
            if "Insufficient" in str(condition(pod, "PodScheduled", "False"))
        ]
        return (
            pods
            and pods[0]["metadata"]["annotations"]["cluster-autoscaler.kubernetes.io/safe-to-evict"]
            == "false"
        )

    with accelerators_per_node(lab, 0):
        assert mlconform("run", "C12", target=QUICK).case("C12")["verdict"] == "skip"
        running = mlconform.start("run", "C12", target={"cluster": QUICK["cluster"] | {"autoscaled": True}})
        until("a pod to be Pending", pending)
    ran = running.wait()
    assert ran.code == 0, ran.output
    assert ran.case("C12")["verdict"] == "pass", ran.output


@pytest.mark.full
def test_two_runs_and_their_workers_share_a_small_cluster(mlconform, lab):
    with accelerators_per_node(lab, 1):
        runs = [
            mlconform.start("run", *ids, "-n", "3", target=QUICK) for ids in (["C8", "C12", "C19"], ["C8"])
        ]
        ended = [run.wait() for run in runs]
    assert [[case["verdict"] for case in ran.report["cases"]] for ran in ended] == [["pass"] * 3, ["pass"]], (
        ended
    )


@pytest.mark.full
def test_the_printed_role_is_enough_and_doctor_names_a_missing_verb(mlconform, lab, tmp_path):
    (role,) = yaml.safe_load_all(mlconform("doctor", "--rbac", "C12", target={}).stdout)
    assert "*" not in json.dumps(role)
    with user_with(lab, [role]) as token:
        ran = mlconform(
            "run", "C12", target={"cluster": write_kubeconfig(lab, tmp_path / "a", user={"token": token})}
        )
    assert ran.code == 0, ran.output
    assert ran.case("C12")["verdict"] == "pass", ran.output

    next(rule for rule in role["rules"] if rule["resources"] == ["workloads"])["verbs"].remove("watch")
    with user_with(lab, [role]) as token:
        doctor = mlconform(
            "doctor", "C12", target={"cluster": write_kubeconfig(lab, tmp_path / "b", user={"token": token})}
        )
    assert doctor.code == 3, doctor.output
    assert "This user may not watch workloads.kueue.x-k8s.io." in doctor.stdout


@pytest.mark.full
def test_a_user_of_one_namespace_runs_in_an_existing_queue_and_claim(mlconform, lab, api, tmp_path):
    claim = {
        "accessModes": ["ReadWriteMany"],
        "storageClassName": "lab-rwx",
        "resources": {"requests": {"storage": "1Gi"}},
    }
    with namespace(lab) as team:
        theirs = [
            kube_object(
                "scheduling.k8s.io/v1", "PriorityClass", "humble", value=-5, preemptionPolicy="Never"
            ),
            kube_object(KUEUE, "LocalQueue", "shared", team, spec={"clusterQueue": "training"}),
            kube_object("v1", "PersistentVolumeClaim", "data", team, spec=claim),
        ]
        queues = {"training": "shared", "preempts_nothing": True, "admission_checks": "none"}
        cluster = {"namespace": team, "queues": queues, "claim": "data", "priority_class": "humble"}
        cluster["kueue"] = {"may_block_admission": True}
        roles = list(
            yaml.safe_load_all(
                mlconform("doctor", "--rbac", "C2", "C6", "C12", target={"cluster": cluster}).stdout
            )
        )
        assert [role["kind"] for role in roles] == ["Role"]
        with existing(lab, *theirs), user_with(lab, roles) as token:
            cluster |= write_kubeconfig(lab, tmp_path / "config", user={"token": token})
            ran = mlconform("run", "C2", "C6", "C12", "C22", target={"cluster": cluster})
            volume = api.get(f"/api/v1/namespaces/{team}/persistentvolumeclaims/data")["spec"]["volumeName"]
            folder = lab.folder.joinpath(lab.started("cluster").info["volumes"], volume)
            assert list(folder.iterdir()) == []
            assert traces_of(api, ran.report["run_id"]) == []
            assert mlconform("sweep", target={"cluster": cluster}).code == 0
    assert [case["verdict"] for case in ran.report["cases"]] == ["pass", "pass", "skip", "skip"], ran.output
    assert "cluster.queues.training keeps the run in one existing queue" in ran.case("C12")["reason"]
    assert re.search(r"may not create .*inferenceservices\.serving\.kserve\.io", ran.case("C22")["reason"])


def test_an_existing_queue_that_preempts_is_not_used(mlconform, lab):
    queue = kube_object(KUEUE, "LocalQueue", "sharp", "default", spec={"clusterQueue": "sharp"})
    with existing(lab, resident_queue("sharp", 1, owner=True), queue):
        case = mlconform(
            "run", "C2", target={"cluster": {"namespace": "default", "queues": {"training": "sharp"}}}
        ).case("C2")
    assert case["verdict"] == "skip", case["reason"]
    assert case["reason_code"] == "unsafe", case["reason"]


def test_an_existing_priority_class_that_does_not_yield_is_not_used(mlconform):
    case = mlconform("run", "C2", target={"cluster": {"priority_class": "system-node-critical"}}).case("C2")
    assert case["verdict"] == "skip", case["reason"]
    assert case["reason_code"] == "unsafe", case["reason"]


@pytest.mark.full
def test_init_writes_a_target_on_which_c12_passes_unedited(mlconform, lab, tmp_path):
    context, env = (
        yaml.safe_load(lab.kubeconfig.read_text())["contexts"][0]["name"],
        {"KUBECONFIG": str(lab.kubeconfig)},
    )
    assert mlconform("init", "--context", context, env=env).code == 0
    ran = mlconform("run", "C12", "--strict")
    assert ran.code == 0, ran.output
    assert ran.case("C12")["verdict"] == "pass", ran.output
    assert ran.report["target"]["name"] == context, ran.output
    assert "exists already" in mlconform("init", "--context", context, env=env).stderr


def test_the_manuals_own_case_passes_and_its_fault_fails_it(mlconform, tmp_path):
    manual = (paths.CASES.parent / "docs/extending/writing-a-case.md").read_text()
    for name, body in re.findall(r"`(own/\S+)`:\n\n```\w+\n(.*?)```", manual, re.DOTALL):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(body)
    own = QUICK | {"extensions": str(tmp_path / "own")}
    ran = mlconform("run", "ACME1", "ACME3", target=own)
    assert ran.code == 0, ran.output
    assert ran.verdicts == {"ACME1": "pass", "ACME3": "pass"}, ran.output
    broken = mlconform(
        "run",
        "ACME1",
        target=own
        | {
            "cluster": QUICK["cluster"] | yaml.safe_load((tmp_path / "own/fault.yaml").read_text())["cluster"]
        },
    )
    assert broken.code == 1, broken.output
    assert broken.case("ACME1")["failed_step"] == "The pod receives it", broken.output
