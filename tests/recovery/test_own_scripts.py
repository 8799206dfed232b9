"""C21 finds each way in which a script loses work, and passes the sound one from a manifest of each kind."""

import pytest

from harness.lab.cluster.api import kube_object
from harness.lab.cluster.images import PYTHON, RAY
from harness.lab.faults.tools import admin
from tests.kube.helpers import traces_of
from tests.recovery.own_jobs import command, manifests, pod, side_by_side, target, written

pytestmark = [pytest.mark.lab, pytest.mark.full]
FIRST, IN_A_SAVE = (
    "A new pod resumes from the newest checkpoint",
    "It resumes after a kill in the middle of a save",
)
NEW_DIGIT = "It resumes after a kill once its step has gained a digit"
FLAWS = {
    "only-rank-0": (FIRST, "Rank 1 does not load it, though another rank does"),
    "stale-pointer": (IN_A_SAVE, "again, as after an earlier stop"),
    "unfinished": (IN_A_SAVE, "FileNotFoundError"),
    "in-place": (IN_A_SAVE, "JSONDecodeError"),
    "deletes-first": (IN_A_SAVE, "which cost it every checkpoint"),
    "shared-weights": ("Its state is that of an uninterrupted run", "its state was not all restored"),
    "sorted-as-text": (NEW_DIGIT, "It loaded step 990, which comes last only when names are sorted as text"),
    "pruned-as-text": (NEW_DIGIT, "It loaded step 990, which comes last only when names are sorted as text"),
}
KINDS = ["trainjob", "job", "jobset", "pytorchjob"]


@pytest.fixture(scope="module")
def flawed(module_mlconform, lab_with):
    lab_with("cluster")
    targets = {
        flaw: target(image=PYTHON, command=command(flaw), nodes=1 + (flaw == "only-rank-0")) for flaw in FLAWS
    }
    return side_by_side(module_mlconform, "C21", targets)


@pytest.mark.parametrize("flaw", FLAWS)
def test_a_script_that_loses_work_fails_with_its_cause(flawed, flaw):
    ran, (step, cause) = flawed[flaw], FLAWS[flaw]
    assert ran.verdicts == {"C21": "fail"}, ran.output
    assert ran.case("C21")["failed_step"] == step, ran.output
    assert cause in ran.case("C21")["reason"].partition("\n")[0], ran.output
    assert ran.report["leftovers"] == []


@pytest.fixture(scope="module")
def sound(module_mlconform, lab_with, tmp_path_factory):
    lab_with("cluster", "training-operator")
    folder = tmp_path_factory.mktemp("manifests")
    targets = {kind: target(manifest=written(folder, manifests(kind)), nodes=2) for kind in KINDS}
    return side_by_side(module_mlconform, "C21", targets)


@pytest.mark.parametrize("kind", KINDS)
def test_a_sound_job_of_four_nodes_passes_on_two(sound, lab, kind):
    ran = sound[kind]
    assert ran.verdicts == {"C21": "pass"}, ran.output
    assert ran.case("C21")["kind"] == kind
    assert ran.case("C21")["metrics"]["ranks"] == 2
    assert ran.case("C21")["not_checked"] == []
    assert traces_of(admin(lab), ran.report["run_id"]) == []


def test_a_digit_that_is_out_of_reach_is_listed_with_its_key(mlconform):
    ran = mlconform(
        "run", "C21", target=target(image=PYTHON, command=command("sorted-as-text"), patience=0.1)
    )
    assert ran.verdicts == {"C21": "pass"}, ran.output
    (gap,) = ran.case("C21")["not_checked"]
    assert gap["check"] == "A step number that gains a digit"
    assert "cluster.own_runtime.patience" in gap["reason"]


def test_a_rayjob_is_judged_by_its_drivers_log(mlconform, lab_with, tmp_path):
    lab_with("kuberay")
    head = pod(image=RAY, env={"RAY_USAGE_STATS_ENABLED": "0", "HOME": "/tmp"})
    del head["spec"]["containers"][0]["command"]
    small = {"object-store-memory": "80000000", "disable-usage-stats": "true", "num-cpus": "1"}
    cluster = {"rayVersion": "2.58.0", "authOptions": {"mode": "token"}}
    cluster["headGroupSpec"] = {"rayStartParams": small, "template": head}
    job = kube_object("ray.io/v1", "RayJob", "tune", spec={"entrypoint": "true", "rayClusterSpec": cluster})
    keys = {"manifest": written(tmp_path, [job]), "command": command(), "state_pattern": None}
    ran = mlconform("run", "C21", target=target(**keys))
    assert ran.verdicts == {"C21": "pass"}, ran.output
    assert ran.report["leftovers"] == []
