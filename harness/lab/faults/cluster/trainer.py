"""Ways to break Trainer and JobSet."""

from contextlib import ExitStack

from harness.lab.cluster.api import path_of
from harness.lab.faults.cluster.kubernetes import REACTS
from harness.lab.faults.registry import Injection, Injector, about
from harness.lab.faults.tools import add, admission, deadlines, lab_api, named, refusing, remove
from harness.lab.lab import Lab

_TRAINER, _JOBSET = "trainer.kubeflow.org", "jobset.x-k8s.io"


def variable_dropped(lab: Lab) -> Injection:
    """Admission drops a variable."""
    with admission(
        lab, _TRAINER, "trainjobs", remove("/spec/trainer/env/0"), when="has(object.spec.trainer.env)"
    ):
        yield {}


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


def never_reports(ending: str) -> Injector:
    @about(f"Trainer cannot write the condition `{ending}`.")
    def inject(lab: Lab) -> Injection:
        ended = f"object.?status.?conditions.orValue([]).exists(c, c.type == '{ending}')"
        with refusing(lab, _TRAINER, "trainjobs/status", ended):
            yield deadlines(payload=2 * REACTS)

    return inject


def webhooks_off(lab: Lab) -> Injection:
    """No webhook selects TrainJobs."""
    api, nothing = lab_api(lab), {"objectSelector": {"matchLabels": {"no": "such"}}}
    with ExitStack() as undo:
        for kind in ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"):
            path = path_of("admissionregistration.k8s.io/v1", kind)
            for each in api.get(path)["items"]:
                own, usual = f"{path}/{each['metadata']['name']}", each["webhooks"]
                off = [hook | nothing if "trainjobs" in str(hook["rules"]) else hook for hook in usual]
                api.patch(own, {"webhooks": off})
                undo.callback(api.patch, own, {"webhooks": usual})
        yield {}


def stays_suspended(role: str) -> Injector:
    @about(f"Admission keeps the JobSet of the `{role}` job suspended.")
    def inject(lab: Lab) -> Injection:
        with admission(lab, _JOBSET, "jobsets", add("/spec/suspend", True), when=named(role), on_update=True):
            yield deadlines(pod_created=REACTS)

    return inject


def suspend_ignored(lab: Lab) -> Injection:
    """Admission undoes every suspension of a JobSet."""
    with admission(lab, _JOBSET, "jobsets", add("/spec/suspend", False), on_update=True):
        yield deadlines(evict=REACTS)


def part_starts_early(lab: Lab) -> Injection:
    """Admission lets one pod of the gang start at once."""
    one_pod = add("/spec/replicatedJobs/0/template/spec/parallelism", 1)
    with admission(lab, _JOBSET, "jobsets", add("/spec/suspend", False), one_pod, on_update=True):
        yield {}
