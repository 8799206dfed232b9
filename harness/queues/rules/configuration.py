"""Rules on what Kueue's own Configuration makes it do, and leave alone."""

from collections.abc import Iterator
from functools import partial

from harness.kube.inventory.amounts import is_device
from harness.kube.inventory.objects import NAMESPACE
from harness.kube.inventory.placement import requirements_of
from harness.kube.operators.kueue.config import pods_ready_block
from harness.kube.operators.kueue.names import DEFAULT_QUEUE, QUEUE_LABEL
from harness.queues.findings import Finding, failure, failure_if, listed, unchecked, warning
from harness.queues.model import kinds, management, other_work
from harness.queues.model.setup import QueueSetup, Workload
from harness.queues.rule_ids import RuleId
from harness.queues.rules.admission import level_of
from harness.queues.rules.labels import is_split, strays_of
from harness.queues.rules.references import how_to_select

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
        why = "None is configured, and Kueue's release, which decides the default, is hidden."
        yield unchecked("The PodsReady timeout", why)
    elif block is None:
        problem = "Kueue's waitForPodsReady is off, so a job that cannot start keeps its quota for ever."
        enabled = "enable: true, blockAdmission: false, " * (obj.version == "v1beta1")
        fix = "Remove it." if gated.value else f"Set it to {{{enabled}timeout: 10m}}."
        yield failure(gated if gated.value else ref, problem, fix, rule=RuleId.NO_PODS_READY_TIMEOUT)
    elif block.get("blockAdmission"):
        problem, words = (
            "One admitted job that is not ready holds up every queue.",
            "waiting for all admitted workloads",
        )
        yield warning(
            ref.at("blockAdmission"), problem, "Set it to false.", words, rule=RuleId.ADMISSION_BLOCKED
        )


def _takes_unlabelled(setup: QueueSetup, workload: Workload) -> bool | None:
    job = workload.job
    if not setup.settings.written.get("manageJobsWithoutQueueName") or job.is_template or job.left_alone:
        return False
    return setup.manages_kind(job) and setup.manages_namespace(job, labelled=False)


def unlabelled_jobs_managed(setup: QueueSetup) -> Iterator[Finding]:
    obj, rule = setup.settings.obj, RuleId.MANAGES_UNLABELLED_JOBS
    if not (obj and (ref := obj.at("manageJobsWithoutQueueName")).value):
        return
    # Confined to namespaces that are picked for it, it is how quota is enforced.
    if not any(
        one["operator"] in ("In", "Exists") for one in requirements_of(setup.settings.managed_namespaces)
    ):
        problem = (
            "Kueue's manageJobsWithoutQueueName is on, so every job without a queue is suspended, in any "
            "namespace."
        )
        yield failure(
            ref, problem, "Set it to false, or pick namespaces with managedJobsNamespaceSelector.", rule=rule
        )
    for workload in (
        one for one in setup.workloads if not one.is_queued and one.job.obj.kind != kinds.WORKLOAD
    ):
        labels = workload.job.obj.at("metadata", "labels")
        if takes := _takes_unlabelled(setup, workload):
            problem = "It names no queue, and manageJobsWithoutQueueName holds it back for ever."
            yield Finding(
                level_of(setup, workload),
                labels,
                problem,
                f"Add {QUEUE_LABEL}.",
                rule=rule,
                stops=(workload,),
            )
        elif takes is None:
            why = "It names no queue, and Kueue may manage such jobs in its namespace."
            yield unchecked(
                f"Whether {workload.title} is held back", why, labels, stops=(("unmanaged", workload),)
            )


def unmanaged_work(setup: QueueSetup) -> Iterator[Finding]:
    for workload in setup.workloads:
        if workload.job.is_template or workload.job.obj.kind == kinds.WORKLOAD:
            continue
        if workload.is_queued:
            yield from _left_alone(setup, workload)
        elif _takes_unlabelled(setup, workload) is False:
            yield from _without_queue(setup, workload)
    yield from _uncounted(setup) if setup.settings.obj else [_UNKNOWN]


def _without_queue(setup: QueueSetup, workload: Workload) -> Iterator[Finding]:
    job, labels = workload.job, workload.job.labels[-1] if workload.job.labels else workload.job.obj.at()
    devices = [name for pods in workload.pod_sets for name in pods.on_node if is_device(name)]
    devices += ["devices by a claim" for pods in workload.pod_sets if pods.spec.get("resourceClaims")]
    passed_over = (
        setup.inventory.find(kinds.LOCAL_QUEUE, DEFAULT_QUEUE, workload.namespace) and not job.left_alone
    )
    if job.serves or any(one.meant == QUEUE_LABEL for one in setup.once(strays_of, job)):
        return
    if (
        passed_over
        and setup.manages_kind(job) is False
        and not job.queues_pods
        and setup.settings.queues_pods
    ):
        why = "Kueue does not manage its kind, and the LocalQueue named default may take its pods one by one."
        yield unchecked(
            f"Whether {workload.title} is queued", why, job.obj.at(), stops=(("unmanaged", workload),)
        )
    elif job.suspended and not job.obj.is_stored:
        problem, fix = (
            "It is created suspended and names no queue, so nothing starts it.",
            f"Remove it, or add {QUEUE_LABEL}.",
        )
        yield warning(job.suspended, problem, fix, rule=RuleId.NEVER_RESUMED)
    elif devices and passed_over and setup.settings.obj and setup.manages_kind(job) is False:
        problem = (
            f"{workload.title} asks for {devices[0]} and runs outside any quota: Kueue does not manage its kind, so "
            "the LocalQueue named default does not take it."
        )
        fix = f"Add {management.integrations_for(job, setup.release.kueue)[0]}."
        ref = setup.settings.obj.at("integrations", "frameworks")
        yield warning(ref, problem, fix, rule=RuleId.UNMANAGED_KIND, about=job.obj, cause=fix)
    elif devices and not job.left_alone:
        problem = (
            f"It asks for {devices[0]} and names no queue, so no quota counts it and nothing preempts it."
        )
        yield warning(labels, problem, f"Add {QUEUE_LABEL}.", rule=RuleId.NO_QUEUE)


def _left_alone(setup: QueueSetup, workload: Workload) -> Iterator[Finding]:
    job, obj, title, stops = workload.job, setup.settings.obj, workload.title, (("unmanaged", workload),)
    if job.opaque and not other_work.is_queued_whole(job):
        return
    outside = "is never started" if job.suspended else "runs outside any quota"
    found = partial(failure, stops=stops, about=job.obj)
    if flaw := job.left_alone:
        problem = f"{flaw.problem}, so it {outside}."
        yield Finding(
            failure_if(job.suspended or job.pod_sets),
            flaw.ref,
            problem,
            flaw.fix,
            rule=RuleId.UNMANAGED_KIND,
            stops=stops,
        )
        return
    frameworks = obj.at("integrations", "frameworks") if obj else job.obj.at()
    if (of_its_kind := setup.manages_kind(job)) is None:
        yield unchecked(
            "The kinds that Kueue manages",
            "The Configuration lists no integrations.",
            frameworks,
            stops=stops,
        )
    elif not of_its_kind and not is_split(job):
        fix = f"Add {management.integrations_for(job, setup.release.kueue)[0]}."
        problem = f"{title} names a queue, but Kueue does not manage its kind, so it {outside}."
        yield found(frameworks, problem, fix, rule=RuleId.UNMANAGED_KIND, cause=fix)
    selector = obj.at("managedJobsNamespaceSelector") if obj else job.obj.at("metadata", "namespace")
    if (of_its_namespace := setup.manages_namespace(job, labelled=True)) is None:
        what = f"Whether Kueue manages namespace {workload.namespace}"
        yield unchecked(what, setup.inventory.lacks("Its Namespace", NAMESPACE) + ".", selector, stops=stops)
    elif not of_its_namespace:
        problem = f"{title} names a queue, but Kueue leaves namespace {workload.namespace} alone."
        fix = how_to_select(setup.settings.managed_namespaces, workload.namespace)
        yield found(selector, problem, fix, rule=RuleId.UNMANAGED_NAMESPACE, cause=workload.namespace)


def _uncounted(setup: QueueSetup) -> Iterator[Finding]:
    settings, rule = setup.settings, RuleId.UNCOUNTED_RESOURCE
    assert settings.obj
    of_inference = {name for queue in setup.inference_queues for name in queue.resources}
    for queue in setup.queues.values():
        covered = [name for name in queue.resources if is_device(name) and name not in settings.derived]
        if excluded := [name for name in covered if name.startswith(settings.excluded)]:
            problem = f"{queue.name} has quota of {listed(excluded)}, which Kueue never counts, so it protects nothing."
            ref = settings.obj.at("resources", "excludeResourcePrefixes")
            fix = f"Remove {next(filter(excluded[0].startswith, ref.value))}, or the quota."
            level = failure_if(excluded[0] in of_inference)
            yield Finding(level, ref, problem, fix, rule=rule, about=queue.obj, cause=fix)
        asked = (
            name for workload in setup.users[queue] for pods in workload.pod_sets for name in pods.charge
        )
        if settings.ignores_uncovered and (
            free := [one for one in asked if is_device(one) and one not in queue.resources]
        ):
            problem = (
                f"Its work asks for {listed(free)}, which it does not cover, so under IgnoreUndeclared "
                "nothing counts it."
            )
            level, fix = failure_if(setup.inference_queues), f"Cover {listed(free)}."
            yield Finding(level, queue.spec.at("resourceGroups"), problem, fix, rule=rule)
    for workload in (one for one in setup.workloads if one.queue and one.claims.uncounted):
        problem = f"Kueue counts none of the devices that {workload.title} claims."
        fix = "Turn on Kueue's gate DynamicResourceAllocation, and give it deviceClassMappings."
        yield warning(workload.claims.uncounted, problem, fix, rule=rule, about=workload.job.obj, cause=fix)
