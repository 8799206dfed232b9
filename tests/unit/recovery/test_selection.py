"""Which recovery cases a target gets, and which rights they ask for."""

import pytest
import yaml

from harness.core.errors import UsageError
from harness.core.target import Target
from harness.kube.preflight.permissions import role_for
from harness.plugin.chosen_target import ChosenTarget
from harness.plugin.request import Request, choose, require_alone
from tests.recovery.own_jobs import manifests, written

NODES = {
    "nodes": {"selector": {"a": "b"}, "stop_command": ["off", "{node}"], "start_command": ["on", "{node}"]}
}


def target_with(**cluster):
    return ChosenTarget(Target.model_validate({"cluster": {"context": "c", **cluster}}))


def chosen(request=None, **cluster):
    cases, _ = choose(request or Request(), target_with(**cluster))
    return [spec.variant_id for spec in cases if spec.area == "recovery"]


@pytest.mark.parametrize(
    ("recovery", "ids"),
    [
        (None, ""),
        (False, ""),
        (True, "C80 C81 C82 C84"),
        ({}, "C80 C81 C82 C84"),
        (NODES, "C80 C81 C82 C84"),
        ({"own_job": True}, "C80 C81 C82 C84 C85"),
    ],
)
def test_a_bare_run_takes_what_the_target_asks_for(recovery, ids):
    assert chosen(recovery=recovery) == ids.split()


@pytest.mark.parametrize(("own_job", "required"), [(False, "C80 C81 C82"), (True, "C80 C81 C82 C85")])
def test_the_profile_requires_the_users_job_once_its_key_is_set(own_job, required):
    _, (profile,) = choose(Request(profiles=["recovery"]), target_with(recovery={"own_job": own_job}))
    assert profile.required == required.split()
    assert profile.optional == ["C84"]


def test_a_listed_kind_that_cannot_restart_is_left_out_unless_it_is_named():
    assert chosen(Request(["C80"]), job_kinds=["trainjob", "job", "rayjob"]) == ["C80", "C80[rayjob]"]
    assert chosen(Request(["C80[job]"])) == ["C80[job]"]


def rules(ids, **cluster):
    target = target_with(**cluster)
    role = role_for(choose(Request(ids.split()), target)[0], target.target.cluster)
    every = (rule for one in yaml.safe_load_all(role) for rule in one["rules"])
    return {f"{verb} {rule['resources'][0]}" for rule in every for verb in rule["verbs"]}


def test_the_role_grows_by_evictions_and_by_nodes_only_with_their_key():
    assert rules("C80 C81 C82 C83 C84") - rules("C12") == {"create pods/eviction"}
    assert rules("C82", recovery=NODES) - rules("C82") == {"get nodes", "patch nodes"}
    assert rules("C80", recovery=NODES) == rules("C80")


@pytest.mark.parametrize("kind", ["trainjob", "job", "jobset", "pytorchjob"])
def test_a_manifest_decides_the_kind_whichever_are_listed(tmp_path, kind):
    own = {"manifest": written(tmp_path, manifests(kind)), "checkpoint_dir": "/ckpt"}
    cases, _ = choose(Request(["C21", "C85"]), target_with(job_kinds=["mpijob"], own_runtime=own))
    assert [(spec.variant_id, spec.kind) for spec in cases] == [("C21", kind), ("C85", kind)]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "holds 0 jobs"),
        ("- a", ":1: is no Kubernetes object"),
        ("kind: Job", "has no apiVersion"),
        (
            "{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}}",
            "Deployment a: is no job that can be copied",
        ),
        ("{apiVersion: batch/v1, kind: Job, metadata: {name: a}}\n---\n" * 2, "holds 2 jobs"),
        ("a: [", "not valid YAML"),
    ],
)
def test_a_manifest_that_is_no_job_is_a_usage_error(tmp_path, text, words):
    (tmp_path / "job.yaml").write_text(text)
    own = {"manifest": str(tmp_path / "job.yaml"), "checkpoint_dir": "/ckpt"}
    with pytest.raises(UsageError, match=words):
        choose(Request(["C21"]), target_with(own_runtime=own))


def test_c83_runs_only_by_its_id_and_then_on_each_listed_kind():
    target = target_with(recovery=NODES, job_kinds=["trainjob", "jobset"])
    assert "C83" not in chosen(Request(["recovery", "C80-C85"]), recovery=NODES)
    require_alone(choose(Request(["C83"]), target)[0], Request())
    with pytest.raises(UsageError, match="other cases"):
        require_alone(choose(Request(["C82", "C83"]), target)[0], Request())
