"""Whether pods of the target's PriorityClass yield to production."""

from harness.core.capabilities import Capability, absent, unknown
from harness.core.errors import Inconclusive, Missing
from harness.kube.api.client import KubeError
from harness.kube.case.queueing import lent_queue_labels
from harness.kube.case.refusals import Rejected, unless_forbidden
from harness.kube.case.run_scope import dry_run_scope
from harness.kube.inspection import Inspection
from harness.kube.pods.spec import Program, pod_manifest

_LOWEST_THAT_SCALES_UP = -10  # Cluster Autoscaler's default cutoff


def _value_and_policy(inspection: Inspection, name: str) -> tuple[int, str | None]:
    with unless_forbidden():
        found = inspection.client.send("GET", inspection.routes.path("PriorityClass", None, name))
        return found["value"], found.get("preemptionPolicy")
    # Admission copies both into a pod, so a dry run shows them to a user who may not read the class.
    scope = dry_run_scope(inspection)
    labels = lent_queue_labels(inspection.settings)
    spec = scope.dry_run(pod_manifest(scope, "mlc-dry-run", Program(), "payload", labels))["spec"]
    return spec.get("priority", 0), spec.get("preemptionPolicy")


def problem(inspection: Inspection) -> Capability | None:
    if not (name := inspection.settings.priority_class):
        return None
    try:
        value, policy = _value_and_policy(inspection, name)
    except (Inconclusive, Rejected) as error:
        evidence = f"Nothing shows that cluster.priority_class {name} yields to production: {error}"
        if isinstance(error, KubeError) and error.status == 403:
            remedy = "Let this user get the class, or create pods."
            return absent("priority", evidence, remedy, Missing.UNSAFE)
        return unknown("priority", evidence)
    if value >= 0 or policy != "Never":
        evidence = f"Pods of PriorityClass {name} would not yield to production"
        remedy = "Name one with a negative value and preemptionPolicy: Never."
        return absent("priority", evidence, remedy, Missing.UNSAFE)
    if inspection.settings.autoscaled and value < _LOWEST_THAT_SCALES_UP:
        evidence = f"cluster.priority_class {name} has the value {value}, for which no node is added"
        return absent("priority", evidence, "Name one from -10 to -1.", Missing.NOT_CONFIGURED)
    return None
