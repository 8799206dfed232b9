"""The queueing cases on real Volcano, in a lab that has no Kueue."""

import json
import shutil
from contextlib import contextmanager

import pytest
import yaml

from harness.core.ownership.ledger import Ledger
from harness.lab import Lab
from harness.lab.cluster.api import kube_object
from harness.lab.faults.tools import admin, admission, deadlines, existing, remove, until
from harness.lab.sites import bystanders, file_of
from tests.kube.helpers import (
    QUICK,
    foreign_pod,
    run_id_of,
    traces_of,
    user_with,
    wait_running,
    write_kubeconfig,
)

pytestmark = pytest.mark.full
API, GPU = "scheduling.volcano.sh/v1beta1", "nvidia.com/gpu"
GANG = {
    "id": "gang_scheduling",
    "level": "MUST",
    "description": "",
    "status": "",
    "evidence": [],
    "notes": "",
}
BRIEF = QUICK | {"timeouts": {"cluster": {"lease": 5}}}
RECLAIMING = file_of("volcano")["settings"]["volcano"]


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    own = Lab(tmp_path_factory.mktemp("volcano"))
    with own.use(["volcano", "trainer", "storage", "kserve"], nodes=3), own.site("volcano"):
        yield own


@pytest.fixture(autouse=True)
def undisturbed(lab):
    with bystanders.watching(lab) as disturbances:
        yield
    assert disturbances == []


@contextmanager
def configured(lab, patch, publish=True):
    lab.control("cluster", "volcano_config", patch=patch, publish=publish)
    try:
        yield
    finally:
        lab.control("cluster", "volcano_config", patch=RECLAIMING)


def stranger(lab, name="stranger", queue="default", accelerators=1, **annotations):
    pod = foreign_pod(lab, name, accelerators=accelerators)
    pod["metadata"]["annotations"] = {"scheduling.volcano.sh/queue-name": queue, **annotations}
    pod["spec"] |= {"schedulerName": "volcano", "nodeSelector": {"kubernetes.io/hostname": "node-1"}}
    return pod


def test_the_scenarios_pass_under_the_printed_role_and_leave_nothing(mlconform, lab, tmp_path):
    ids = ["C8", "C9", "C10", "C11", "C12", "C13", "C14", "C15", "C27", "C12[job]", "C12[jobset]"]
    role = mlconform("doctor", "--rbac", *ids, target=QUICK).stdout
    with user_with(lab, list(yaml.safe_load_all(role))) as token:
        user = write_kubeconfig(lab, tmp_path / "kubeconfig", user={"token": token})
        ran = mlconform("run", *ids, "-n", "2", target={"cluster": QUICK["cluster"] | user})
    assert ran.verdicts == dict.fromkeys(ids, "pass"), ran.output
    metrics = ran.case("C12")["metrics"]
    assert (metrics["digest"], metrics["preemption_reason"]) == (metrics["uninterrupted_digest"], "reclaim")
    assert traces_of(admin(lab), ran.report["run_id"]) == []


def test_what_only_kueue_has_skips(mlconform):
    ran = mlconform("run", "C16-C19", target=QUICK)
    assert set(ran.verdicts.values()) == {"skip"}, ran.output


def test_stock_settings_skip_and_name_what_they_lack(mlconform, lab):
    with configured(lab, None):
        ran = mlconform("run", "C9", "C10", "C12", target=QUICK)
    assert ran.verdicts == {"C9": "pass", "C10": "skip", "C12": "skip"}, ran.output
    assert 'the action reclaim (its actions are "enqueue, allocate, backfill")' in ran.case("C12")["reason"]
    assert "the action preempt" in ran.case("C10")["reason"]


def test_stock_settings_that_cannot_be_read_fail_and_are_the_likely_cause(mlconform, lab):
    with configured(lab, None, publish=False):
        ran = mlconform("run", "C12", target=QUICK | deadlines(evict=10))
    assert ran.verdicts == {"C12": "fail"}, ran.output
    first = ran.case("C12")["reason"].splitlines()[0]
    assert "The likely cause" in first
    assert "lacks the action reclaim" in first


def test_enqueue_keeps_the_owner_out_as_reported_upstream(mlconform, lab):
    with configured(lab, RECLAIMING | {"actions": "enqueue, allocate, preempt, reclaim, backfill"}):
        ran = mlconform("run", "C10", "C12", target=QUICK | deadlines(evict=10))
    assert ran.verdicts == {"C10": "known", "C12": "known"}, ran.output


def test_a_gang_that_starts_in_part_fails(mlconform, lab):
    with admission(
        lab, "scheduling.volcano.sh", "podgroups", "JSONPatch{op: 'add', path: '/spec/minMember', value: 1}"
    ):
        ran = mlconform("run", "C9", target=QUICK)
    assert (ran.verdicts, ran.case("C9")["failed_step"]) == ({"C9": "fail"}, "No part of the gang starts")


def test_a_queue_with_no_limit_fails(mlconform, lab):
    with admission(lab, "scheduling.volcano.sh", "queues", remove("/spec/capability")):
        ran = mlconform("run", "C8", target=QUICK)
    assert (ran.verdicts, ran.case("C8")["failed_step"]) == ({"C8": "fail"}, "A job over quota gets no pod")


def test_nothing_preempts_without_nodes_or_beside_a_preemptable_stranger(mlconform, lab):
    unset = mlconform("run", "C10", "C12", "C13", target={"cluster": {"volcano": None}})
    assert set(unset.verdicts.values()) == {"skip"}, unset.output
    assert "cluster.volcano.nodes" in unset.case("C13")["reason"]
    with existing(lab, pod := stranger(lab)):
        wait_running(admin(lab), pod)
        beside = mlconform("run", "C12", target=QUICK)
    assert beside.verdicts == {"C12": "skip"}, beside.output
    assert "default/stranger" in beside.case("C12")["reason"]
    with existing(lab, pod := stranger(lab, **{"volcano.sh/preemptable": "false"})):
        path = wait_running(admin(lab), pod)
        assert mlconform("run", "C12", target=QUICK).verdicts == {"C12": "pass"}
        assert "deletionTimestamp" not in admin(lab).get(path)["metadata"]


def test_a_stranger_that_arrives_ends_the_case(mlconform, lab):
    running = mlconform.start("run", "C10", target=QUICK | deadlines(quiet=20))
    running.until("Equal priority does not preempt")
    with existing(lab, pod := stranger(lab)):
        ran = running.wait()
        path = wait_running(admin(lab), pod)
        assert "deletionTimestamp" not in admin(lab).get(path)["metadata"]
    assert ran.verdicts == {"C10": "error"}, ran.output
    assert "default/stranger" in ran.case("C10")["reason"]


def test_sweep_removes_a_killed_runs_queues_children_first(mlconform, lab):
    running = mlconform.start("run", "C13", target=BRIEF)
    run_id = run_id_of(running)
    running.until("gets its floor back")
    running.process.kill()
    running.wait()
    shutil.rmtree(Ledger(run_id).folder)
    until("its Lease to lapse", lambda: "its run is live" not in mlconform("sweep", target=BRIEF).stdout)
    swept = mlconform("sweep", "--yes", "--run", run_id, target=BRIEF)
    assert swept.code == 0, swept.output
    assert traces_of(admin(lab), run_id) == []


def test_init_finds_volcano_and_its_gang_counts_for_ai_conformance(mlconform, lab, tmp_path):
    context = yaml.safe_load(lab.kubeconfig.read_text())["contexts"][0]["name"]
    wrote = mlconform("init", "--context", context, env={"KUBECONFIG": str(lab.kubeconfig)})
    drafted = (tmp_path / "mlconform.yaml").read_text()
    assert yaml.safe_load(drafted)["cluster"]["scheduler"] == "volcano", wrote.output
    assert "may_hold" in drafted
    ran = mlconform("run", "C9", target=QUICK)
    checklist = {"metadata": {"kubernetesVersion": "v1.34"}, "spec": {"scheduling": [GANG]}}
    (tmp_path / "blank.yaml").write_text(yaml.safe_dump(checklist))
    mlconform("submission", ran.out, "--checklist", "blank.yaml", "--out", "v1.34/acme")
    (answer,) = yaml.safe_load((tmp_path / "v1.34/acme/PRODUCT.yaml").read_text())["spec"]["scheduling"]
    assert answer["status"] == "Implemented"


def test_explain_names_volcanos_causes(mlconform, lab):
    def queue(name, **spec):
        return kube_object(API, "Queue", name, spec=spec)

    one = {GPU: "1"}
    queues = [
        queue("shared", capability=one, deserved=one),
        queue("owner", parent="shared", deserved=one),
        queue("guest", parent="shared"),
        queue("idle", parent="shared"),
        queue("small", capability=one),
    ]
    never_evicted = {"volcano.sh/preemptable": "false"}
    holder = stranger(lab, "holder", "guest", **never_evicted)
    group = kube_object(API, "PodGroup", "pair", "default", spec={"queue": "default", "minMember": 2})
    nowhere = stranger(lab, "nowhere")
    nowhere["spec"]["nodeSelector"] = {"example.com/pool": "none"}
    waiting = {
        "quota-lent": stranger(lab, "lent", "owner"),
        "cohort-full": stranger(lab, "borrows", "idle"),
        "exceeds-quota": stranger(lab, "large", "small", 2),
        "pod-group": stranger(lab, "half", **{"scheduling.k8s.io/group-name": "pair"}),
        "missing-object": stranger(lab, "orphan", **{"scheduling.k8s.io/group-name": "gone"}),
        "selector": nowhere,
    }
    expected = {pod["metadata"]["name"]: cause for cause, pod in waiting.items()}
    expected["bystander-queued"] = "quota-in-use"
    task = {"name": "main", "replicas": 2, "template": {"spec": stranger(lab)["spec"]}}
    podless = kube_object(
        "batch.volcano.sh/v1alpha1", "Job", "podless", "default", spec={"queue": "small", "tasks": [task]}
    )
    expected["podless"] = "exceeds-quota"
    api, seen = admin(lab), {}

    def explained(*options):
        seen.clear()
        seen.update(
            {job["name"]: job for job in json.loads(mlconform("explain", "--json", *options).stdout)["jobs"]}
        )
        return {name: job["cause"] for name, job in seen.items()}

    with existing(lab, queues[0]):
        until("it to open", lambda: api.get(f"/apis/{API}/queues/shared").get("status", {}).get("state"))
        with existing(lab, *queues[1:]):
            until("them to open", lambda: all(one.get("status") for one in api.items(f"/apis/{API}/queues")))
            with existing(lab, holder, group):
                wait_running(api, holder)
                with (
                    configured(lab, RECLAIMING | {"actions": "enqueue, allocate"}),
                    existing(lab, *waiting.values(), podless),
                ):
                    until(
                        "the causes",
                        lambda: explained("--target", lab.target_file).keys() >= expected.keys(),
                        60,
                    )
                    assert explained("--target", lab.target_file) == expected, seen
                    assert [one["name"] for one in seen["lent"]["holders"]] == ["holder"]
                    (state := lab.folder / "state.json").write_text(mlconform("export", target={}).stdout)
                    assert explained("--state", state) == expected, seen
