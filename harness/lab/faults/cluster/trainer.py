"""Ways to break Trainer and JobSet."""

from harness.lab.faults.registry import Injection, only_on
from harness.lab.faults.tools import add, admission
from harness.lab.lab import Lab

_TRAINER, _JOBSET = "trainer.kubeflow.org", "jobset.x-k8s.io"


def image_rewritten(lab: Lab) -> Injection:
    """Admission rewrites the image."""
    with admission(lab, _TRAINER, "trainjobs", add("/spec/trainer/image", "mlconform.local/other:lab")):
        yield {}


def changed_unless_dry(lab: Lab) -> Injection:
    """Admission adds a variable, but not in a dry run."""
    variable = add("/spec/trainer/env/-", {"name": "INJECTED", "value": "yes"})
    with admission(
        lab, _TRAINER, "trainjobs", variable, when="!request.dryRun && has(object.spec.trainer.env)"
    ):
        yield {}


@only_on("trainjob")
def part_starts_early(lab: Lab) -> Injection:
    """Admission lets one pod of the gang start at once."""
    one_pod = add("/spec/replicatedJobs/0/template/spec/parallelism", 1)
    with admission(lab, _JOBSET, "jobsets", add("/spec/suspend", False), one_pod, on_update=True):
        yield {}
