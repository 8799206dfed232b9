"""Rules on Kueue's own Configuration."""

from collections.abc import Iterator

from harness.kube.inspection import release_numbers
from harness.kube.inventory.amounts import is_device
from harness.kube.operators.kueue.config import pods_ready_block
from harness.kube.operators.kueue.names import QUEUE_LABEL
from harness.queues.findings import Finding, Weight, failure_if, listed, unchecked
from harness.queues.setup import kinds, other_work
from harness.queues.setup.model import Demand, QueueSetup

_UNKNOWN = unchecked(
    "Kueue's own settings: the kinds that it manages, its timeout, and how it counts resources",
    "Its Configuration is not among the files, so its defaults are assumed. Add it, or its ConfigMap.",
)


def no_pods_ready_timeout(setup: QueueSetup) -> Iterator[Finding]:
    settings, item = setup.settings, setup.settings.item
    if item is None:
        yield _UNKNOWN
        return
    spot, block = item.at("waitForPodsReady"), pods_ready_block(settings.written, settings.release)
    gated = item.at("featureGates", "DisableWaitForPodsReady")
    if settings.release is None and spot.value is None and not gated.value:
        yield unchecked(
            "The PodsReady timeout",
            "None is configured, and Kueue's release, which decides the default, is hidden.",
        )
    elif block is None:
        problem = "Kueue's waitForPodsReady is off, so a job that cannot start keeps its quota for ever."
        yield Finding(
            Weight.FAILURE, gated if gated.value else spot, problem, "Turn it on, with a timeout such as 10m."
        )
    elif block.get("blockAdmission"):
        problem = "One admitted job that is not ready holds up every queue."
        yield Finding(
            Weight.WARNING,
            spot.at("blockAdmission"),
            problem,
            "Set it to false, unless that is meant.",
            "waiting for all admitted workloads",
        )


def unlabelled_jobs_managed(setup: QueueSetup) -> Iterator[Finding]:
    if setup.settings.item and (spot := setup.settings.item.at("manageJobsWithoutQueueName")).value:
        problem = "Kueue's manageJobsWithoutQueueName is on, so every job without a queue is suspended."
        yield Finding(Weight.FAILURE, spot, problem, "Turn it off.")


def integrations_for(setup: QueueSetup, demand: Demand) -> list[str]:
    """Any one of these makes Kueue manage it."""
    shape, kind = demand.shape, demand.shape.item.kind
    if shape.replicas is None:
        return ["batch/job" if shape.owner == "Job" else f"{kind.group}/{kind.name.lower()}"]
    label_on_pods = (
        shape.serves or shape.owner == "Pod" or (demand.queue_label and demand.queue_label.key[0] == "spec")
    )
    # Before 0.15 the integration of a pod's owner did not bring that of pods with it.
    if label_on_pods and () < release_numbers(setup.settings.release) < (0, 15):
        return ["pod"]
    owners = ["deployment", "statefulset", "leaderworkerset.x-k8s.io/leaderworkerset"]
    return ["pod", *owners] if label_on_pods else [shape.owner.lower()]


def unmanaged_work(setup: QueueSetup) -> Iterator[Finding]:
    jobs = [
        one for one in setup.demands if not one.shape.is_template and one.shape.item.kind != kinds.WORKLOAD
    ]
    for demand in jobs:
        devices = [name for ask in demand.asks for name in ask.requests if is_device(name)]
        if devices and not (demand.queue_label or demand.local or demand.shape.serves):
            problem = (
                f"It asks for {devices[0]} and names no queue, so no quota counts it and nothing preempts it."
            )
            yield Finding(
                Weight.WARNING, demand.shape.item.at("metadata", "labels"), problem, f"Add {QUEUE_LABEL}."
            )
    item = setup.settings.item
    if item is None:
        yield _UNKNOWN
        return
    frameworks, selector = item.at("integrations", "frameworks"), item.at("managedJobsNamespaceSelector")
    managed = frameworks.value or (None if setup.inventory.from_files else ["batch/job"])
    for demand in (demand for demand in jobs if demand.queue_label):
        if demand.shape.opaque and not other_work.is_queued_whole(demand.shape):
            continue
        wanted, stops = integrations_for(setup, demand), (("unmanaged", demand),)
        if managed is None:
            yield unchecked(
                "The kinds that Kueue manages", "The Configuration lists no integrations.", frameworks
            )
        elif not set(wanted) & set(managed):
            problem = f"{demand.title} names a queue, but Kueue does not manage its kind, so it runs outside any quota."
            yield Finding(Weight.FAILURE, frameworks, problem, f"Add {wanted[0]}.", stops=stops)
        if selector.value is not None and setup.selects(selector.value, demand.namespace) is False:
            problem = f"{demand.title} names a queue, but Kueue leaves namespace {demand.namespace} alone."
            yield Finding(
                Weight.FAILURE, selector, problem, "Change the selector, or label the namespace.", stops=stops
            )
    yield from _uncounted(setup)


def _uncounted(setup: QueueSetup) -> Iterator[Finding]:
    settings = setup.settings
    assert settings.item
    for queue in setup.queues.values():
        covered = [name for name in queue.resources if is_device(name) and name not in settings.derived]
        if excluded := [name for name in covered if name.startswith(settings.excluded)]:
            problem = f"{queue.name} has quota of {listed(excluded)}, which Kueue never counts, so it protects nothing."
            spot = settings.item.at("resources", "excludeResourcePrefixes")
            yield Finding(
                failure_if(queue in setup.inference_queues), spot, problem, "Remove the prefix, or the quota."
            )
        asked = (name for demand in setup.users[queue] for ask in demand.asks for name in ask.charge)
        if settings.ignores_uncovered and (
            free := [name for name in asked if is_device(name) and name not in queue.resources]
        ):
            problem = (
                f"Its work asks for {listed(free)}, which it does not cover, so under IgnoreUndeclared "
                "nothing counts it."
            )
            yield Finding(
                failure_if(setup.inference_queues), queue.spec.at("resourceGroups"), problem, "Cover it."
            )
