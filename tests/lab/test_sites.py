"""Each site stages what it says, and comes off without a trace."""

import json
import subprocess
import sys

import pytest
import yaml

from harness.core.errors import UsageError
from harness.core.target import load_target
from harness.lab.components.sites import neighbours
from harness.lab.faults.tools import lab_api
from harness.lab.sites import bystanders
from tests.lab.kubectl import Kubectl, claim, eventually, manifest, pod

QUEUE = "kueue.x-k8s.io/queue-name"
SMALL = {"resources": {"requests": {"cpu": "10m", "memory": "64Mi"}}}
POLICIES = "mutatingadmissionpolicies,validatingadmissionpolicies"


def on_a_site(test):
    return pytest.mark.full(pytest.mark.lab(test))


def job(name, queue=None, **spec):
    body = manifest("batch/v1", "Job", name, template={"spec": pod(name, container=SMALL, **spec)["spec"]})
    body["metadata"]["labels"] = {QUEUE: queue} if queue else {}
    return body


def dry_run(kubectl, body):
    return json.loads(kubectl("create", "--dry-run=server", "-o=json", "-f-", objects=[body]))


@pytest.fixture
def site(lab):
    """Stages a site for one test, and checks that the lab is afterwards as it was."""

    def state():
        kubectl = Kubectl(lab)
        objects = {
            (each["kind"], each["metadata"]["name"]): (each.get("spec"), each["metadata"].get("labels"))
            for each in kubectl.get(
                f"nodes,namespaces,clusterqueues,priorityclasses,crds,clusterroles,{POLICIES}"
            )["items"]
            if not each["metadata"]["name"].startswith("lab-test-")
            and "deletionTimestamp" not in each["metadata"]
        }
        configuration = kubectl.get("configmap", "kueue-manager-config", "--namespace=kueue-system")["data"]
        return objects, configuration, lab.target_file.read_text()

    before, staged = state(), []

    def stage(name, namespace="neighbours"):
        staged.append(lab.site(name))
        assert load_target(staged[0].__enter__()).cluster
        record = neighbours.record(lab_api(lab), lab.started("cluster").info["bystanders"])
        assert record["bystander-running"]["ready"]
        assert record["bystander-queued"]["waiting"]
        return Kubectl(lab, namespace)

    yield stage
    staged[0].__exit__(None, None, None)
    assert state() == before


@on_a_site
def test_on_shared_a_job_that_names_no_queue_evicts_the_bystander(lab, site):
    kubectl = site("shared", "team-a")
    with bystanders.watching(lab) as disturbances:
        assert dry_run(kubectl, job("careless"))["metadata"]["labels"][QUEUE] == "default"
        assert not dry_run(Kubectl(lab), job("elsewhere"))["spec"]["suspend"]
    assert disturbances == []
    with pytest.raises(UsageError, match="stages the site shared"), lab.site("mesh"):
        pass
    with bystanders.watching(lab) as disturbances:
        kubectl.apply(job("careless"))
        eventually(lambda: not kubectl.get("job", "careless")["spec"]["suspend"])
    assert any("evictions" in line and "Preempted" in line for line in disturbances), disturbances
    kubectl("delete", "job", "careless")


@on_a_site
def test_on_blocking_a_job_that_is_not_ready_holds_up_another_queue(lab, site):
    kubectl = site("blocking", "production")
    with bystanders.watching(lab) as disturbances:
        pass
    assert disturbances == []
    kubectl.apply(job("stuck", "training", nodeSelector={"no": "where"}))
    eventually(lambda: not kubectl.get("job", "stuck")["spec"]["suspend"])
    with bystanders.watching(lab) as disturbances:
        pass
    kubectl("delete", "job", "stuck")
    assert "waiting for all admitted" in str(disturbances)


@on_a_site
def test_on_fair_cpu_and_memory_are_charged_under_other_names(lab, site):
    queue = site("fair").get("clusterqueue", "neighbours")["status"]
    used = {each["name"]: each["total"] for each in queue["flavorsUsage"][0]["resources"]}
    assert used["example.com/credits"] == "10"
    assert used["example.com/ram"] == str(2**30)
    assert "fairSharing" in queue
    with bystanders.watching(lab) as disturbances:
        pass
    assert disturbances == []


@on_a_site
def test_on_cloud_nodes_are_tainted_a_pull_fails_once_and_a_volume_is_roots(lab, site):
    kubectl = site("cloud")
    cluster = yaml.safe_load(lab.target_file.read_text())["cluster"]
    usual = {
        "pool": "a",
        "claim": "data",
        "tolerations": cluster["tolerations"],
        "image": cluster["images"]["python"],
    }
    write = ("sh", "-c", "touch /data/file 2>&1 && echo written")
    kubectl.apply(claim("data"), pod("intolerant"))
    assert "Permission denied" in kubectl.output_of(pod("stranger", *write, **usual))
    assert "ErrImagePull" in kubectl("get", "events")
    assert "untolerated taint" in json.dumps(kubectl.get("pod", "intolerant")["status"])
    assert kubectl.get("pvc", "data")["status"]["capacity"] == {"storage": "100Gi"}
    member = {"runAsUser": 4321, "fsGroup": 4321}
    assert (
        kubectl.output_of(pod("member", *write, **usual | {"pool": "b"}, securityContext=member)) == "written"
    )


@on_a_site
def test_on_locked_ids_are_assigned_a_queue_is_required_and_the_user_is_confined(lab, site):
    kubectl = site("locked", "team-a")

    def restricted(queue="team-a", **ids):
        dropped = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
        context = {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}, **ids}
        body = pod("one", "id", "-u", container=SMALL | {"securityContext": dropped}, securityContext=context)
        body["metadata"]["labels"] |= {QUEUE: queue} if queue else {}
        return body

    assert kubectl.output_of(restricted()) == "1000660000"
    kubectl("delete", "pod", "one")
    assert "must be in the ranges" in kubectl.refusal(restricted(runAsUser=65532))
    assert "not an allowed group" in kubectl.refusal(restricted(fsGroup=65532))
    assert QUEUE in kubectl.refusal(restricted(queue=None))
    assert QUEUE in kubectl.refusal(job("careless"))
    assert "security.openshift.io" in kubectl("api-versions")
    user = f"--kubeconfig={load_target(lab.target_file).cluster.kubeconfig}"
    asked = [["create", "trainjobs"], ["list", "nodes", "-A"], ["create", "pods", "--namespace=default"]]
    answers = [kubectl.attempt(user, "auth", "can-i", *words).stdout.strip() for words in asked]
    assert answers == ["yes", "no", "no"]


@on_a_site
def test_on_mesh_a_pod_gets_a_sidecar_unless_it_opts_out(site):
    kubectl, opted_out = site("mesh"), pod("out")
    opted_out["metadata"]["labels"]["sidecar.istio.io/inject"] = "false"
    assert [len(dry_run(kubectl, each)["spec"]["containers"]) for each in (pod("in"), opted_out)] == [2, 1]


@on_a_site
def test_on_minimal_kueue_takes_jobs_and_no_pods(site):
    kubectl, queued = site("minimal"), pod("queued")
    queued["metadata"]["labels"][QUEUE] = "neighbours"
    assert "schedulingGates" not in dry_run(kubectl, queued)["spec"]
    assert dry_run(kubectl, job("queued", "neighbours"))["spec"]["suspend"]


@on_a_site
def test_a_site_comes_off_when_its_run_is_killed(lab):
    script = (
        "import sys, harness.lab\nwith harness.lab.Lab().site('mesh'): print(flush=True); sys.stdin.read()"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as run:
        run.stdout.readline()
        assert lab.staged_site() == "mesh"
        run.kill()
    eventually(lambda: lab.staged_site() is None)
