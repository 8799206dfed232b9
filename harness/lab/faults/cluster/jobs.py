"""Ways to break a job, each written once for the kind that its case runs on."""

from contextlib import ExitStack

from harness.core.cases.kinds import JOB
from harness.kube.api.discovery import Kind
from harness.lab.cluster.api import path_of
from harness.lab.components.kueue.configuration import without_integrations
from harness.lab.faults.cluster.kubernetes import REACTS
from harness.lab.faults.registry import Injection, Injector, about, only_on
from harness.lab.faults.tools import (
    IS_RANK,
    add,
    admission,
    deadlines,
    kueue_configured,
    lab_api,
    named,
    refusing,
    remove,
)
from harness.lab.lab import Lab

INDEXED = ("trainjob", "jobset", "job")  # the kinds whose ranks are the pods of one Indexed Job
_QUEUE_PATH = "/metadata/labels/kueue.x-k8s.io~1queue-name"
_HAS_QUEUE = "'kueue.x-k8s.io/queue-name' in object.metadata.labels"
_VARIABLES = "object.spec.containers[0].?env.orValue([]).map(e, e.name)"


def _of(kind: str) -> Kind:
    found: Kind = JOB.load(kind).kind
    return found


def no_integration(lab: Lab, kind: str = JOB.default) -> Injection:
    """Kueue's `integrations.frameworks` lacks the job's kind."""
    with kueue_configured(lab, without_integrations(str(_of(kind).integration))):
        yield {}


def no_integration_unseen(lab: Lab, kind: str = JOB.default) -> Injection:
    """Kueue runs without the integration of the job's kind, though its ConfigMap lists it."""
    with kueue_configured(lab, without_integrations(str(_of(kind).integration)), publish=False):
        yield {}


def queue_label_stripped(lab: Lab, kind: str = JOB.default) -> Injection:
    """Admission strips the queue label."""
    when = f"{_HAS_QUEUE} && {named('training')}"
    with admission(lab, _of(kind).group, _of(kind).plural, remove(_QUEUE_PATH), when=when):
        yield {}


def variable_dropped(lab: Lab) -> Injection:
    """Admission drops a variable."""
    drop = remove(f"/spec/containers/0/env/' + string({_VARIABLES}.indexOf('MLCONFORM_PLAIN')) + '")
    with admission(lab, "", "pods", drop, when=f"{IS_RANK} && 'MLCONFORM_PLAIN' in {_VARIABLES}"):
        yield {}


@only_on(*INDEXED)
def second_rank_garbled(lab: Lab) -> Injection:
    """Admission garbles the image of the second rank's pod."""
    second = "object.metadata.?annotations[?'batch.kubernetes.io/job-completion-index'].orValue('') == '1'"
    with admission(lab, "", "pods", add("/spec/containers/0/image", "MIRROR//python"), when=second):
        yield {}


def _suspension_forced(text: str, suspended: bool, **seconds: float) -> Injector:
    @about(text)
    def inject(lab: Lab, kind: str = JOB.default) -> Injection:
        # A TrainJob's own field stays right, so that only what it made is at fault.
        held = _of("jobset" if kind == "trainjob" else kind)
        patch = add("/".join(["", *held.suspend]), suspended)
        with admission(lab, held.group, held.plural, patch, when=named("training"), on_update=True):
            yield deadlines(**seconds)

    return inject


stays_suspended = _suspension_forced("Admission keeps the job suspended.", True, pod_created=REACTS)
suspend_ignored = _suspension_forced("Admission undoes every suspension of the job.", False, evict=REACTS)


def never_reports(ending: str, *conditions: str) -> Injector:
    @only_on(*INDEXED)
    @about(f"The job's controller cannot write that it ended as `{ending}`.")
    def inject(lab: Lab, kind: str = JOB.default) -> Injection:
        ended = f"object.?status.?conditions.orValue([]).exists(c, c.type in {[ending, *conditions]})"
        with refusing(lab, _of(kind).group, f"{_of(kind).plural}/status", ended):
            yield deadlines(payload=2 * REACTS)

    return inject


@only_on("trainjob", "jobset")
def webhooks_off(lab: Lab, kind: str = JOB.default) -> Injection:
    """No validating webhook selects the job's kind."""
    api, nothing = lab_api(lab), {"objectSelector": {"matchLabels": {"no": "such"}}}
    # JobSet's controller relies on the defaults of its own mutating webhook, and Kueue's refuses a TrainJob.
    sorts = ["ValidatingWebhookConfiguration", *["MutatingWebhookConfiguration"] * (kind == "trainjob")]
    with ExitStack() as undo:
        for path in (path_of("admissionregistration.k8s.io/v1", sort) for sort in sorts):
            for each in api.get(path)["items"]:
                own, usual = f"{path}/{each['metadata']['name']}", each["webhooks"]
                off = [hook | nothing if _of(kind).plural in str(hook["rules"]) else hook for hook in usual]
                api.patch(own, {"webhooks": off})
                undo.callback(api.patch, own, {"webhooks": usual})
        yield {}
