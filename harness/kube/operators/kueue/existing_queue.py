"""Whether the queue that `cluster.queues.training` lends may be used."""

from harness.core.capabilities import Capability, Need, absent, unknown
from harness.core.cases.catalog import CaseSpec
from harness.core.errors import Missing
from harness.core.support.nested import dig
from harness.kube.api.client import KubeError
from harness.kube.inspection import Inspection
from harness.kube.objects import Object, name_of
from harness.kube.operators.kueue.config import ignores_uncovered
from harness.kube.operators.kueue.facts import KueueFacts
from harness.kube.operators.kueue.keys import KueueKeys
from harness.kube.operators.kueue.names import MULTIKUEUE, PROVISIONING
from harness.kube.pods.spec import sizes

_ANOTHER = "Set cluster.queues.training to a queue with no such check."
_CONSENT = "cluster.kueue.may_provision: true"


def _unsafe(evidence: str, remedy: str) -> Capability:
    return absent("queue", evidence, remedy, Missing.UNSAFE)


def _cluster_queue(inspection: Inspection) -> Object | KubeError:
    """Or the refusal to show it."""
    queues, path = inspection.settings.queues, inspection.routes.path
    assert queues
    local = inspection.client.send("GET", path("LocalQueue", inspection.settings.namespace, queues.training))
    return _object_or_refusal(inspection, path("ClusterQueue", None, local["spec"]["clusterQueue"]))


def _object_or_refusal(inspection: Inspection, path: str) -> Object | KubeError:
    try:
        return inspection.client.send("GET", path)
    except KubeError as error:
        if error.status != 403:
            raise
        return error


def _preempts(inspection: Inspection, queue: Object | KubeError) -> Capability | None:
    assert inspection.settings.queues
    if isinstance(queue, KubeError):
        remedy = "Grant that, or set cluster.queues.preempts_nothing if you know it to be so."
        vouched = inspection.settings.queues.preempts_nothing
        return None if vouched else absent("queue", queue.words, remedy, Missing.NO_PERMISSION)
    policies = dig(queue, "spec", "preemption", default={}).items()
    if active := [f"{key}: {rule}" for key, rule in policies if isinstance(rule, str) and rule != "Never"]:
        evidence = f"ClusterQueue {name_of(queue)} could preempt other people's work ({', '.join(active)})"
        return _unsafe(evidence, "Name a queue that preempts nothing.")
    return None


def _provisions(inspection: Inspection, evidence: str) -> Capability | None:
    if inspection.settings.of(KueueKeys).kueue.may_provision:
        inspection.facts.of(KueueFacts).queue_provisions = True
        return None
    return _unsafe(f"{evidence}, so each job could buy nodes", f"Set {_CONSENT} to accept that.")


def _unread_checks(inspection: Inspection, refusal: KubeError, *, has_some: bool) -> Capability | None:
    """The target's word counts only for what cannot be seen."""
    assert inspection.settings.queues
    word = inspection.settings.queues.admission_checks
    if word == "provisioning":
        evidence = "cluster.queues.admission_checks says that the queue makes ProvisioningRequests"
        return _provisions(inspection, evidence)
    if word == "none" and not has_some:
        return None
    return _unsafe(
        f"The queue {inspection.settings.queues.training} {'has' if has_some else 'may have'} an admission check, "
        f"which could buy nodes or send the job to another cluster: {refusal.words}",
        "Grant that, or give your word in cluster.queues.admission_checks: "
        f"{'' if has_some else '`none`, or '}`provisioning` with {_CONSENT}.",
    )


def _check_problem(inspection: Inspection, queue: str, name: str) -> Capability | None:
    check = _object_or_refusal(inspection, inspection.routes.path("AdmissionCheck", None, name))
    if isinstance(check, KubeError):
        return _unread_checks(inspection, check, has_some=True)
    controller, has = check["spec"]["controllerName"], f"ClusterQueue {queue} has the admission check {name}"
    if controller == PROVISIONING:
        return _provisions(inspection, f"{has}, which makes ProvisioningRequests")
    if controller == MULTIKUEUE:
        return _unsafe(f"{has}, by which MultiKueue sends each job to another cluster", _ANOTHER)
    return _unsafe(f"{has}, and what its controller {controller} does for a job is not known", _ANOTHER)


def _checks_problem(inspection: Inspection, queue: Object | KubeError) -> Capability | None:
    if isinstance(queue, KubeError):
        return _unread_checks(inspection, queue, has_some=False)
    rules = dig(queue, "spec", "admissionChecksStrategy", "admissionChecks", default=[])
    names = [*dig(queue, "spec", "admissionChecks", default=[]), *(rule["name"] for rule in rules)]
    problems = list(filter(None, (_check_problem(inspection, name_of(queue), name) for name in names)))
    # No key is asked for where another check would stop the case anyway.
    return min(problems, key=lambda problem: problem.remedy != _ANOTHER, default=None)


def harm(inspection: Inspection) -> Capability | None:
    """What the queue could do to others, or cost."""
    if not inspection.settings.queues:
        return None
    inspection.facts.of(KueueFacts).queue_provisions = False
    try:
        queue = inspection.once(_cluster_queue)
        return _preempts(inspection, queue) or _checks_problem(inspection, queue)
    except KubeError as error:
        return unknown("queue", f"cluster.queues.training: {error.words}")


def lack(inspection: Inspection, case: CaseSpec) -> Capability | None:
    """What a harmless queue does not cover. Without Kueue's configuration, the case finds out."""
    kueue = inspection.facts.of(KueueFacts)
    queue = inspection.once(_cluster_queue) if inspection.settings.queues and kueue.config else None
    if not isinstance(queue, dict):
        return None
    holds_one = case.accelerators and Need.ACCELERATOR in case.needs
    requests = sizes(torch=False)[0] | (inspection.settings.accelerator.resources if holds_one else {})
    groups = dig(queue, "spec", "resourceGroups", default=[])
    covered = {name for group in groups for name in group["coveredResources"]}
    lacking = sorted(kueue.charged(requests).keys() - covered)
    if lacking and not ignores_uncovered(kueue.config, kueue.release):
        return unknown(
            "queue",
            f"ClusterQueue {name_of(queue)} does not cover {' or '.join(lacking)}, which the case's pods ask for. "
            "Add it to the queue's coveredResources, or set cluster.queues.training to another queue.",
        )
    return None
