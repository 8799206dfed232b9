"""`plan --state`, on a state as kubectl prints one."""

import json
from uuid import uuid4

import pytest

from tests.check.setups import (
    GPU,
    KUEUE,
    configuration,
    deployment,
    flavor,
    kube_object,
    local,
    pod,
    queue,
    written,
)
from tests.plan.clusters import PRIORITIES, priority_classes, team, work

COMMON = [flavor("gpu"), *priority_classes()]


def workload(name, queue_name, accelerators, minute, *, running, priority="usual"):
    time = f"2026-03-01T10:{minute:02}:00Z"
    pods = {"name": "main", "count": 1, "template": {"spec": pod({GPU: accelerators})}}
    spec = {"queueName": queue_name, "priority": PRIORITIES[priority], "podSets": [pods]}
    made = kube_object(KUEUE, "Workload", f"job-{name}-1a2b3", "ml", spec=spec)
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": name, "uid": str(uuid4()), "controller": True}
    made["metadata"] |= {"uid": str(uuid4()), "creationTimestamp": time, "ownerReferences": [owner]}
    given = {"name": "main", "count": 1, "flavors": {GPU: "gpu"}, "resourceUsage": {GPU: str(accelerators)}}
    told = {"status": "True", "message": "", "lastTransitionTime": time}
    status = {
        "admission": {"clusterQueue": queue_name, "podSetAssignments": [given]},
        "conditions": [told | {"type": kind, "reason": kind} for kind in ("QuotaReserved", "Admitted")],
    }
    return made | ({"status": status} if running else {})


@pytest.fixture
def plan(mlconform, tmp_path):
    def run(state, change, *options):
        files = written(tmp_path, state, "state.yaml"), written(tmp_path, change)
        return mlconform("plan", "--state", *files, *options)

    return run


def names(ran, key):
    return sorted(one["name"] for one in json.loads(ran.stdout)[key])


def test_it_keeps_the_order_of_the_queue_and_blames_the_change_only_for_what_it_does(plan):
    state = [
        *COMMON,
        *team("a", "ml", 8),
        *team("b", "ml", (8, {"borrowingLimit": 0})),
        workload("runs", "a", 8, 0, running=True),
        workload("also", "b", 8, 0, running=True),
        # By name they would come in the other order.
        workload("older", "a", 4, 1, running=False),
        workload("later", "a", 4, 2, running=False),
        workload("stranded", "b", 8, 3, running=False),
        workload("hopeless", "b", 64, 4, running=False),
    ]
    ran = plan(state, [*team("a", "ml", 14), *team("b", "ml", (6, {"borrowingLimit": 0}))], "--json")
    assert ran.code == 1, ran.output
    assert names(ran, "evicted") == []
    assert names(ran, "admitted") == ["older"]
    assert names(ran, "never") == ["stranded"]
    waiting = {one["name"]: one["never_could"] for one in json.loads(ran.stdout)["waiting"]}
    assert waiting == {"later": False, "hopeless": True}


def test_a_new_job_evicts_the_youngest_borrower(plan):
    state = [*COMMON, *team("a", "ml", 0), *team("b", "ml", 12)]
    state += [
        workload(name, "a", 4, minute, running=True) for name, minute in (("x", 1), ("y", 50), ("z", 9))
    ]
    ran = plan(state, [work("urgent", "ml", "b", 4)], "--allow-evictions")
    assert ran.code == 0, ran.output
    assert "Job ml/y: 4 nvidia.com/gpu in queue a" in ran.stdout
    assert "For Job ml/urgent, whose queue takes back what it lent." in ran.stdout
    assert ran.stdout.splitlines()[-1] == "The change evicts 1 running job and starts 1 job."


@pytest.mark.full
def test_each_pod_of_a_new_deployment_takes_its_own_quota(plan):
    state = [*COMMON, *team("a", "ml", 8), workload("x", "a", 4, 0, running=True)]
    result = json.loads(plan(state, [deployment("chat", "a", {GPU: 2}, replicas=3)], "--json").stdout)
    assert [(one["kind"], one["workloads"]) for one in result["admitted"]] == [("Deployment", 2)]
    assert [(one["kind"], one["workloads"]) for one in result["waiting"]] == [("Deployment", 1)]


@pytest.mark.full
def test_turning_fair_sharing_on_is_a_change_too(plan):
    state = [*COMMON, *team("a", "ml", 0), *team("b", "ml", 0), *team("lender", "ml", 8), configuration()]
    state += [workload(f"a{minute}", "a", 2, minute, running=True) for minute in range(4)]
    state += [workload("b0", "b", 2, 9, running=False)]
    fair = configuration(fairSharing={"preemptionStrategies": ["LessThanOrEqualToFinalShare"]})
    ran = plan(state, [fair], "--json")
    assert (names(ran, "evicted"), names(ran, "admitted")) == (["a3"], ["b0"])


@pytest.mark.full
def test_a_job_behind_one_that_can_never_start_cannot_either(plan):
    state = [
        *COMMON,
        *team("a", "ml", 8, queueingStrategy="StrictFIFO"),
        workload("x", "a", 8, 0, running=True),
    ]
    state += [workload("head", "a", 8, 1, running=False), workload("behind", "a", 2, 2, running=False)]
    ran = plan(state, team("a", "ml", 4, queueingStrategy="StrictFIFO"), "--json")
    assert names(ran, "never") == ["behind", "head"]


@pytest.mark.full
def test_a_change_that_the_server_refuses_is_an_error_with_its_line(plan):
    state = [*COMMON, *team("a", "ml", 8), workload("x", "a", 8, 0, running=True)]
    ran = plan(state, team("a", "ml", (8, {"lendingLimit": 9})))
    assert ran.code == 2, ran.output
    assert "setup.yaml:1: ClusterQueue a: cannot be applied" in ran.stderr


@pytest.mark.full
def test_a_cluster_on_the_oldest_release_is_continued_on_it(plan):
    def older(one):
        spec = {"cohort" if key == "cohortName" else key: value for key, value in one.get("spec", {}).items()}
        return one | {"apiVersion": "kueue.x-k8s.io/v1beta1", "spec": spec}

    state = [*COMMON, *team("a", "ml", 8), *team("b", "ml", 0), workload("x", "a", 8, 0, running=True)]
    state += [workload("y", "b", 8, 1, running=False)]
    change = [*team("a", "ml", 0), *team("b", "ml", 8)]
    ran = plan(list(map(older, [flavor("gpu"), *state[len(COMMON) :]])), list(map(older, change)), "--json")
    assert json.loads(ran.stdout)["kueue"].startswith("0.14")
    assert (names(ran, "evicted"), names(ran, "admitted")) == (["x"], ["y"])


def test_an_object_that_the_cluster_only_spells_differently_is_no_change(plan):
    state = [*COMMON, *team("a", "ml", "1k"), *team("b", "ml", "8"), workload("x", "a", 4, 0, running=True)]
    bare = {key: value for key, value in flavor("gpu").items() if key != "spec"}
    ran = plan(state, [bare, *team("a", "ml", 1000), *team("b", "ml", 9)], "--json")
    assert json.loads(ran.stdout)["changed"] == ["ClusterQueue b"], ran.output


@pytest.mark.full
def test_a_job_is_tried_in_an_idle_cohort_even_if_the_change_moves_its_queue_there(plan):
    def in_cohort(cohort, name, accelerators):
        return [queue(name, {"gpu": {GPU: accelerators}}, cohort), local(name)]

    state = [*COMMON, *in_cohort("old", "a", 4), *in_cohort("new", "b", 8), *in_cohort("far", "c", 8)]
    state += [workload("stays", "c", 8, 0, running=True)]
    state += [workload("fills", "b", 8, 0, running=True), workload("large", "a", 12, 1, running=False)]
    state += [workload("huge", "a", 13, 2, running=False)]
    result = json.loads(plan(state, in_cohort("new", "a", 4), "--json").stdout)
    assert {one["name"]: one["never_could"] for one in result["waiting"]} == {"large": False, "huge": True}
