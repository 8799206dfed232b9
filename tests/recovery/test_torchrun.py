"""C85 with real torchrun and DDP on Gloo, on a runtime like the one that Trainer ships."""

import re

import pytest
import yaml

from harness.lab.cluster.api import kube_object
from harness.lab.cluster.images import TORCH
from harness.lab.faults.tools import deadlines, existing
from tests.recovery.own_jobs import LOCKED_DOWN, SCRIPTS, target

pytestmark = [pytest.mark.lab, pytest.mark.full]
HANGS = "Every rank resumes after one hangs"


def stock_runtime():
    """It has no failure policy and no backoff limit."""
    pod = {"spec": {"containers": [{"name": "node", "image": TORCH}], **LOCKED_DOWN}}
    job = {
        "metadata": {"labels": {"trainer.kubeflow.org/trainjob-ancestor-step": "trainer"}},
        "spec": {"template": pod},
    }
    template = {"spec": {"replicatedJobs": [{"name": "node", "template": job}]}}
    spec = {"mlPolicy": {"numNodes": 1, "torch": {}}, "template": template}
    return kube_object(
        "trainer.kubeflow.org/v1alpha1", "ClusterTrainingRuntime", "torch-distributed", spec=spec
    )


def run_c85(mlconform, lab, runtime, timeout, **seconds):
    torchrun = ["torchrun", "--nproc-per-node=1", "--no-python"]
    command = [*torchrun, "python3", "-c", (SCRIPTS / "ddp.py").read_text(), str(timeout)]
    own = target(name="torch-distributed", command=command, checkpoint_pattern=r"step-(\d+)\.pt$")
    with existing(lab, runtime):
        return mlconform("run", "C85", target=own | deadlines(**seconds))


def test_the_stock_runtime_fails_and_passes_with_what_the_failure_says_to_add(mlconform, lab, lab_with):
    lab_with("torch")
    ran = run_c85(mlconform, lab, stock_runtime(), 0, notice=30)
    assert ran.verdicts == {"C85": "fail"}, ran.output
    assert ran.case("C85")["failed_step"] == HANGS, ran.output
    reason = ran.case("C85")["reason"]
    assert "init_process_group(timeout=...)" in reason
    policy, of_job = re.search(
        r"failurePolicy: (\{.*\}), each Job's spec (.*), and its pods restartPolicy: Never", reason
    ).groups()

    mended = stock_runtime()
    job_set = mended["spec"]["template"]["spec"]
    job_set["failurePolicy"] = yaml.safe_load(policy)
    job = job_set["replicatedJobs"][0]["template"]["spec"]
    job |= yaml.safe_load(f"{{{of_job}}}")
    job["template"]["spec"]["restartPolicy"] = "Never"
    ran = run_c85(mlconform, lab, mended, 15)
    assert ran.verdicts == {"C85": "pass"}, ran.output
    assert ran.case("C85")["metrics"]["ranks"] == 2
    assert ran.case("C85")["not_checked"] == []
