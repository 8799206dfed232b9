"""What is meant is no failure: by its form, by an annotation, or by an option."""

import json

import pytest

from harness.core.errors import UsageError
from tests.check.production import A100, MODEL, batch_spec, production
from tests.check.setups import GPU, QUEUE, as_yaml, broken, flavor, groups, job, kube_object, sound, written
from tests.unit.check.mistakes import GONE, LIMITS, POD, edit

ACCEPT = "accept.mlconform.dev/"


def told(result):
    return [(one["level"], one["rule"]) for one in result["findings"] if one["level"] != "not_checked"]


def empty_pool(setup):
    setup["b200"] = flavor("b200", nodeLabels={MODEL: "NVIDIA-B200"})
    quota = {"cpu": 8, "memory": "8Gi", GPU: 8}
    setup["experiments"]["spec"]["resourceGroups"][0]["flavors"] += groups({"b200": quota})[0]["flavors"]


MEANT = {
    "an unlimited CPU quota": edit(
        ("experiments/spec/resourceGroups/0/flavors/0/resources/0/nominalQuota", 100_000)
    ),
    "unlabelled jobs managed in picked namespaces": edit(
        ("configuration/manageJobsWithoutQueueName", True),
        ("configuration/managedJobsNamespaceSelector", {"matchLabels": {"queued": "yes"}}),
    ),
    "partial admission": edit(
        ("job/spec", batch_spec(40, 8)),
        ("job/metadata/annotations", "2", "kueue.x-k8s.io/job-min-parallelism"),
    ),
    "a stopped service": edit(
        ("service/spec/predictor/maxReplicas", 400),
        ("service/metadata/annotations", "true", "serving.kserve.io/stop"),
    ),
    "cohorts of sibling teams": edit(
        ("experiments/spec/cohortName", "team-a"), ("pretraining/spec/cohortName", "team-b")
    ),
    "a selector that agrees with the flavor": edit((f"job/{POD}/nodeSelector", {MODEL: A100})),
    "the label on a Deployment's pods too": edit(
        ("notebook/spec/template/metadata/labels", "experiments", QUEUE)
    ),
    "a cloud's own toleration of a device's taint": edit(
        *((name, GONE) for name in ("ray", "mpi")),
        ("a100/spec/tolerations", GONE),
        ("a100-0/metadata/labels", "gpus", "cloud.google.com/gke-nodepool"),
    ),
}


@pytest.mark.parametrize("name", MEANT)
def test_a_deliberate_choice_draws_nothing(static, tmp_path, name):
    MEANT[name](setup := production())
    assert told(static(written(tmp_path, setup.values()), inference=["inference"])) == []


def test_a_pool_at_zero_is_a_warning_until_it_is_said_to_scale(static, tmp_path):
    empty_pool(setup := production())
    file = written(tmp_path, setup.values())
    assert told(static(file)) == [("warning", "flavor-without-nodes")]
    assert told(static(file, autoscaled=True)) == []


def test_sample_nodes_limit_the_size_of_a_pod_and_not_their_number(static, tmp_path):
    setup = {name: one for name, one in production().items() if one["kind"] != "Node" or name.endswith("-0")}
    assert told(static(written(tmp_path, setup.values()), autoscaled=True)) == []
    edit(("job/spec/parallelism", 1), (f"job/{POD}/{LIMITS}", 16, GPU))(setup)
    assert told(static(written(tmp_path, setup.values()), autoscaled=True)) == [("failure", "unschedulable")]


def test_a_job_that_needs_a_cordoned_node_is_a_warning(static, tmp_path):
    edit(("job/spec", batch_spec(16, 8)), ("a100-3/spec/unschedulable", True))(setup := production())
    assert told(static(written(tmp_path, setup.values()))) == [("warning", "unschedulable")]


def on_hold(**annotations):
    setup = sound()
    setup["training"]["spec"]["stopPolicy"] = "Hold"
    setup["training"]["metadata"]["annotations"] = {
        ACCEPT + key.replace("_", "-"): why for key, why in annotations.items()
    }
    return setup


def test_an_accepted_finding_stays_in_every_view_with_its_reason(check, tmp_path):
    file, out = written(tmp_path, on_hold(queue_stopped="Rack work until May").values()), tmp_path / "out"
    ran = check("--static", "--strict", file, "--out", out, env={"GITHUB_ACTIONS": "true"})
    (finding,) = json.loads((out / "check.json").read_text())["findings"]
    assert ran.exit_code == 0, ran.output
    assert finding["level"] == "accepted"
    assert "::notice file=" in ran.stdout
    for view in (
        ran.stdout,
        *((out / name).read_text() for name in ("report.html", "summary.md", "report.json")),
    ):
        assert "queue-stopped" in view
        assert "Rack work until May" in view


@pytest.mark.parametrize(
    "annotations", [{"queue_stopped": ""}, {"queue_stoped": "Meant"}, {"over_quota": "Meant"}]
)
def test_an_acceptance_that_does_not_fit_accepts_nothing(static, tmp_path, annotations):
    result = static(written(tmp_path, on_hold(**annotations).values()))
    assert told(result) == [("failure", "queue-stopped"), ("warning", "stale-acceptance")]


def test_a_jobs_acceptance_is_for_that_job_alone(static, tmp_path):
    meant, slip = job("meant", "training", {GPU: 8}), job("slip", "training", {GPU: 6})
    meant["metadata"]["annotations"] = {ACCEPT + "over-quota": "It waits for the new nodes."}
    result = static(written(tmp_path, [*sound().values(), meant, slip]))
    assert told(result) == [("failure", "over-quota"), ("accepted", "over-quota")]
    assert "Job ml/slip" in result["findings"][0]["problem"]
    assert [one["outcome"] for one in result["jobs"] if one["kind"] == "Job"] == ["never", "never"]


def test_a_config_maps_annotation_accepts_a_finding_in_its_configuration(static, tmp_path):
    setup = sound()
    setup["configuration"]["waitForPodsReady"]["blockAdmission"] = True
    data = {"controller_manager_config.yaml": as_yaml([setup["configuration"]])}
    setup["configuration"] = kube_object("v1", "ConfigMap", "settings", "kueue-system", data=data)
    setup["configuration"]["metadata"]["annotations"] = {ACCEPT + "admission-blocked": "One gang at a time"}
    assert told(static(written(tmp_path, setup.values()))) == [("accepted", "admission-blocked")]


def test_the_option_accepts_a_rule_everywhere(static, tmp_path):
    assert static(written(tmp_path, broken("on hold")), accept=["queue-stopped"])["exit_code"] == 0
    unused = static(written(tmp_path, sound().values()), accept=["queue-stopped"])
    assert told(unused) == [("warning", "stale-acceptance")]
    with pytest.raises(UsageError, match="Did you mean queue-stopped"):
        static(tmp_path, accept=["queue-stoped"])


def test_an_acceptance_of_what_only_real_programs_see_is_not_called_stale(static, tmp_path):
    assert told(static(written(tmp_path, sound().values()), accept=["inference-evicted"])) == []


def test_under_strict_a_warning_fails(check, tmp_path):
    setup = sound()
    setup["configuration"]["waitForPodsReady"]["blockAdmission"] = True
    file = written(tmp_path, setup.values())
    assert check("--static", file).exit_code == 0
    assert check("--static", "--strict", file).exit_code == 1
