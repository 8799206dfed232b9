"""The copy of the user's own job: its size, its names, and what makes it yield."""

import json
import re
from contextlib import suppress
from itertools import islice
from types import SimpleNamespace

import pytest
import yaml

from harness.core.errors import Skip, UsageError
from harness.core.support.nested import dig, leaves, merged
from harness.core.target import Target
from harness.kube.inventory.restarts import JOB_SETTINGS, POD_ANNOTATIONS, failure_policy, job_set_gap
from harness.kube.own.copy import Original
from harness.kube.own.training import copy_of
from harness.kube.own.volumes import pods_in
from tests.recovery.own_jobs import MANUAL, command, manifests, pod, written

KINDS = ["trainjob", "job", "jobset", "pytorchjob"]


def copied(tmp_path, objects, nodes=2):
    own = {
        "manifest": written(tmp_path, objects) if objects else str(tmp_path / "job.json"),
        "checkpoint_dir": "/ckpt",
    }
    settings = Target.model_validate({"cluster": {"context": "c", "own_runtime": own}}).cluster
    copy = copy_of(Original(settings, lambda kind, name: None)).fitted(nodes)
    metadata = {"labels": {"mlconform.dev/owner": "ours"}}
    request = SimpleNamespace(
        name="ours",
        cluster=SimpleNamespace(
            namespace="run",
            labels={},
            lifetime=60,
            render=lambda *_, copy_of=None, **values: {"spec": copy_of},
        ),
        helper_pod=lambda program: {"metadata": metadata, "spec": {"priorityClassName": "yields"}},
        with_spec=lambda kind, spec: {"spec": spec},
    )
    return copy, copy.made_safe(request, "claim", "folder")


@pytest.mark.parametrize("nodes", [1, 2, 4, 6])
@pytest.mark.parametrize("kind", KINDS)
def test_it_has_the_ranks_that_are_asked_for_and_none_is_in_their_queue(tmp_path, kind, nodes):
    copy, made = copied(tmp_path, manifests(kind), nodes)
    assert (copy.their_size, copy.size) == (4, nodes)
    assert len(list(copy.device_pods())) == nodes
    assert {one["spec"]["priorityClassName"] for one in pods_in(made)} == {"yields"}
    assert "theirs" not in json.dumps(made)
    assert made[-1]["metadata"]["labels"] == {"team": "research"}


@pytest.mark.parametrize(
    ("kind", "host"), [("job", "ours-0.ours.run.svc"), ("jobset", "ours-workers-0-0.ours")]
)
def test_its_ranks_look_for_each_other_and_not_for_the_originals(tmp_path, kind, host):
    (template,) = pods_in(copied(tmp_path, manifests(kind))[1])
    variables = {one["name"]: one.get("value") for one in template["spec"]["containers"][0]["env"]}
    assert variables["PET_MASTER_ADDR"] == host
    assert variables["PET_NNODES"] == "2"


def test_under_mpi_the_workers_are_the_ranks_and_mpirun_is_scaled(tmp_path):
    launcher = pod()
    launcher["spec"]["containers"][0]["command"] = [
        "mpirun",
        "-np",
        "32",
        "train",
        "--data=/sets/tune-worker-1",
    ]
    replicas = {"Launcher": {"template": launcher}, "Worker": {"replicas": 4, "template": pod()}}
    job = {"apiVersion": "kubeflow.org/v2beta1", "kind": "MPIJob", "metadata": {"name": "tune"}}
    copy, _ = copied(tmp_path, [job | {"spec": {"mpiReplicaSpecs": replicas}}])
    first, workers = copy.groups()
    assert first.main["command"] == ["mpirun", "-np", "16", "train", "--data=/sets/tune-worker-1"]
    assert (first.trains, first.devices) == (False, {})
    assert (workers.trains, workers.count) == (True, 2)


def test_no_rule_of_theirs_restarts_a_jobset_that_ran_out_of_time(tmp_path):
    (job_set,) = manifests("jobset")
    always = {"name": "always", "action": "RestartJobSetAndIgnoreMaxRestarts"}
    job_set["spec"]["failurePolicy"] = {"rules": [always]}
    spec = copied(tmp_path, [job_set])[1][-1]["spec"]
    first, second = spec["failurePolicy"]["rules"]
    assert (first["action"], first["onJobFailureReasons"]) == ("FailJobSet", ["DeadlineExceeded"])
    assert second == always
    assert spec["replicatedJobs"][0]["template"]["spec"]["activeDeadlineSeconds"] == 60


@pytest.mark.parametrize(
    ("theirs", "ours", "seconds"), [(None, None, 20), (0, 0, 60), (1, 1, 30), (50, 2, 20)]
)
def test_the_tries_of_rays_submitter_share_the_lifetime(tmp_path, theirs, ours, seconds):
    cluster = {"authOptions": {"mode": "token"}, "headGroupSpec": {"template": pod()}}
    spec = {"rayClusterSpec": cluster} | (
        {} if theirs is None else {"submitterConfig": {"backoffLimit": theirs}}
    )
    job = {"apiVersion": "ray.io/v1", "kind": "RayJob", "metadata": {"name": "tune"}, "spec": spec}
    spec = copied(tmp_path, [job], 1)[1][-1]["spec"]
    assert spec["activeDeadlineSeconds"] == 60
    assert spec["submitterPodTemplate"]["spec"]["activeDeadlineSeconds"] == seconds
    assert dig(spec, "submitterConfig", "backoffLimit") == ours


@pytest.mark.parametrize("kind", KINDS)
def test_any_value_in_any_field_is_copied_or_refused_in_words(tmp_path, kind):
    objects = manifests(kind)
    keys = {key[:length] for key, _ in leaves(objects) for length in range(2, len(key) + 1)}
    wrong = ((key, value) for key in sorted(keys, key=str) for value in (None, 7, "text", [], [7], {}))
    for number, (key, value) in enumerate(islice(wrong, 0, None, 5)):
        changed = holder = json.loads(json.dumps(objects).replace(json.dumps(command()[2]), '"script"'))
        for step in key[:-1]:
            holder = holder[step]
        holder[key[-1]] = value
        (folder := tmp_path / str(number)).mkdir()
        (folder / "job.json").write_text("\n---\n".join(map(json.dumps, changed)))
        with suppress(UsageError, Skip):
            copied(folder, None)


def test_the_manual_shows_the_settings_that_the_cases_run():
    (spec,) = (
        yaml.safe_load(text)["spec"] for text in re.findall(r"```yaml\n(spec:.*?)```", MANUAL, re.DOTALL)
    )
    job = spec["replicatedJobs"][0]["template"]["spec"]
    assert spec["failurePolicy"] == failure_policy()
    assert merged(job, {"template": None}) == JOB_SETTINGS
    assert job["template"]["metadata"]["annotations"] == POD_ANNOTATIONS
    assert job_set_gap(spec, ["node"], 2) is None
