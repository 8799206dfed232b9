"""Rules on Kueue's own Configuration."""

from collections.abc import Iterator

from harness.kube.inspection import release_numbers
from harness.kube.inventory.amounts import is_device
from harness.kube.operators.kueue.config import pods_ready_block
from harness.kube.operators.kueue.names import QUEUE_LABEL
from harness.queues.findings import Finding, failure, failure_if, listed, unchecked, warning
from harness.queues.model import kinds, other_work
from harness.queues.model.setup import QueueSetup, Workload

_UNKNOWN = unchecked(
    "Kueue's own settings: the kinds that it manages, its timeout, and how it counts resources",
    "Its Configuration is not among the files, so its defaults are assumed. Add it, or its ConfigMap.",
)


def no_pods_ready_timeout(setup: QueueSetup) -> Iterator[Finding]:
    settings, obj = setup.settings, setup.settings.obj
    if obj is None:
        yield _UNKNOWN
        return
    ref, block = obj.at("waitForPodsReady"), pods_ready_block(settings.written, settings.release)
    gated = obj.at("featureGates", "DisableWaitForPodsReady")
    if settings.release is None and ref.value is None and not gated.value:
        yield unchecked(
            "The PodsReady timeout",
            "None is configured, and Kueue's release, which decides the default, is hidden.",
        )
    elif block is None:
        problem = "Kueue's waitForPodsReady is off, so a job that cannot start keeps its quota for ever."
        yield failure(gated if gated.value else ref, problem, "Turn it on, with a timeout such as 10m.")
    elif block.get("blockAdmission"):
        problem = "One admitted job that is not ready holds up every queue."
        fix, words = "Set it to false, unless that is meant.", "waiting for all admitted workloads"
        yield warning(ref.at("blockAdmission"), problem, fix, words)


def unlabelled_jobs_managed(setup: QueueSetup) -> Iterator[Finding]:
    if setup.settings.obj and (ref := setup.settings.obj.at("manageJobsWithoutQueueName")).value:
        problem = "Kueue's manageJobsWithoutQueueName is on, so every job without a queue is suspended."
        yield failure(ref, problem, "Turn it off.")


def integrations_for(setup: QueueSetup, workload: Workload) -> list[str]:
    """Any one of these makes Kueue manage it."""
    job, kind = workload.job, workload.job.obj.kind
    if job.replicas is None:
        return ["batch/job" if job.owner == "Job" else f"{kind.group}/{kind.name.lower()}"]
    in_template = workload.queue_label and workload.queue_label.key[0] == "spec"
    label_on_pods = job.serves or job.owner == "Pod" or in_template
    # Before 0.15 the integration of a pod's owner did not bring that of pods with it.
    if label_on_pods and () < release_numbers(setup.settings.release) < (0, 15):
        return ["pod"]
    owners = ["deployment", "statefulset", "leaderworkerset.x-k8s.io/leaderworkerset"]
    return ["pod", *owners] if label_on_pods else [job.owner.lower()]


def unmanaged_work(setup: QueueSetup) -> Iterator[Finding]:
    work = [one for one in setup.workloads if not one.job.is_template and one.job.obj.kind != kinds.WORKLOAD]
    for workload in work:
        devices = [name for pods in workload.pod_sets for name in pods.requests if is_device(name)]
        if devices and not (workload.queue_label or workload.local or workload.job.serves):
            problem = (
                f"It asks for {devices[0]} and names no queue, so no quota counts it and nothing preempts it."
            )
            yield warning(workload.job.obj.at("metadata", "labels"), problem, f"Add {QUEUE_LABEL}.")
    obj = setup.settings.obj
    if obj is None:
        yield _UNKNOWN
        return
    frameworks, selector = obj.at("integrations", "frameworks"), obj.at("managedJobsNamespaceSelector")
    managed = frameworks.value or (None if setup.inventory.from_files else ["batch/job"])
    for workload in (workload for workload in work if workload.queue_label):
        if workload.job.opaque and not other_work.is_queued_whole(workload.job):
            continue
        title = workload.title
        wanted, stops = integrations_for(setup, workload), (("unmanaged", workload),)
        if managed is None:
            yield unchecked(
                "The kinds that Kueue manages", "The Configuration lists no integrations.", frameworks
            )
        elif not set(wanted) & set(managed):
            problem = (
                f"{title} names a queue, but Kueue does not manage its kind, so it runs outside any quota."
            )
            yield failure(frameworks, problem, f"Add {wanted[0]}.", stops=stops)
        if selector.value is not None and setup.selects(selector.value, workload.namespace) is False:
            problem = f"{title} names a queue, but Kueue leaves namespace {workload.namespace} alone."
            yield failure(selector, problem, "Change the selector, or label the namespace.", stops=stops)
    yield from _uncounted(setup)


def _uncounted(setup: QueueSetup) -> Iterator[Finding]:
    settings = setup.settings
    assert settings.obj
    for queue in setup.queues.values():
        covered = [name for name in queue.resources if is_device(name) and name not in settings.derived]
        if excluded := [name for name in covered if name.startswith(settings.excluded)]:
            problem = f"{queue.name} has quota of {listed(excluded)}, which Kueue never counts, so it protects nothing."
            ref = settings.obj.at("resources", "excludeResourcePrefixes")
            yield Finding(
                failure_if(queue in setup.inference_queues), ref, problem, "Remove the prefix, or the quota."
            )
        asked = (
            name for workload in setup.users[queue] for pods in workload.pod_sets for name in pods.charge
        )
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
