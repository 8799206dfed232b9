"""The settings of a site's Kueue under which a case would do harm, or could prove nothing."""

from collections.abc import Iterator
from contextlib import suppress

from harness.core.capabilities import Capability, Need, absent, unknown
from harness.core.cases.catalog import CaseSpec
from harness.core.errors import Missing
from harness.core.support.nested import dig
from harness.kube.api.client import KubeError
from harness.kube.api.discovery import Kind, Routes
from harness.kube.inspection import Inspection, release_numbers
from harness.kube.objects import Object, name_of, selects
from harness.kube.operators.kueue import config as settings_of
from harness.kube.operators.kueue.names import DEFAULT_QUEUE, GROUP
from harness.kube.operators.kueue.probes import configuration
from harness.kube.pods.spec import sizes

BLOCKING = (
    "Kueue's waitForPodsReady.blockAdmission is on, so each queued job of the run would stall every queue "
    "until it is ready",
    "Set cluster.kueue.may_block_admission: true to accept that.",
)
# The first Kueue release that writes each of Trainer's override fields.
_WRITTEN_FROM = {"runtimePatches": (0, 17), "podTemplateOverrides": (0, 14, 5), "podSpecOverrides": (0, 14)}


def mismatch(kueue: str | None, trainer: str | None, field: str | None) -> str | None:
    """Only a diagnosis: with such a pair a TrainJob is admitted and then stays suspended."""
    release = release_numbers(kueue)
    writes = next((name for name, since in _WRITTEN_FROM.items() if release >= since), None)
    if writes and field and writes != field:
        return f"Kueue {kueue} writes a TrainJob's {writes}, but Trainer {trainer or 'here'} has {field}"
    if release >= (0, 20) and () < release_numbers(trainer) < (2, 3):
        return f"Kueue {kueue} asks for Trainer 2.3 or later, and this is {trainer}"
    return None


def inspect(look: Inspection) -> None:
    """Learns whether the run's work must be queued, and whether it may be."""
    look.capability(Need.KUEUE)
    if GROUP not in look.facts.served:
        return
    facts, config = look.facts, None
    with suppress(KubeError):
        config = look.once(configuration)
    facts.learned["kueue_config"] = config
    facts.learned["mismatch"] = mismatch(
        facts.versions.get("kueue"), facts.versions.get("trainer"), facts.override_field
    )
    facts.learned["left_out"] = _left_out(look, config)
    facts.learned["queue_required"] = _why_a_queue_is_required(look, config)
    if settings_of.blocks_admission(config, facts.versions.get("kueue")):
        facts.learned["would_block"] = not look.settings.kueue.may_block_admission
        look.capacity = 1  # cases would stall one another
    look.warnings += filter(None, [facts.mismatch, *_warnings(look, config)])


def _warnings(look: Inspection, config: Object | None) -> Iterator[str]:
    if config is None:
        yield (
            "Kueue's configuration could not be read, so the guards on blockAdmission, integrations and its "
            "namespace selector are off. Let this user get its ConfigMap, or set cluster.kueue.namespace."
        )
    if any(dig(flavor, "spec", "topologyName") for flavor in look.listed("ResourceFlavor")):
        yield "Kueue's topology-aware scheduling counts the harness's pods as taken room, whatever their priority."


def labels_to_match(selector: Object) -> dict[str, str]:
    rules = [rule for rule in selector.get("matchExpressions") or [] if rule["operator"] in ("In", "Exists")]
    wanted = {rule["key"]: (rule.get("values") or ["true"])[0] for rule in rules} | (
        selector.get("matchLabels") or {}
    )
    return {} if "kubernetes.io/metadata.name" in wanted else wanted


def _left_out(look: Inspection, config: Object | None) -> list[str] | None:
    """Why Kueue ignores the run's namespace, and the remedy."""
    selector, existing = dig(config, "managedJobsNamespaceSelector"), look.settings.namespace
    if not selector:
        return None
    labels = {"kubernetes.io/metadata.name": "mlc-run"} | look.settings.namespace_labels
    if existing:
        try:
            labels = look.client.send("GET", look.routes.path("Namespace", None, existing))["metadata"][
                "labels"
            ]
        except KubeError:
            return None  # the cases find out
    if selects(selector, labels):
        return None
    wanted = labels_to_match(selector)
    pairs = ", ".join(f'{key}: "{value}"' for key, value in wanted.items())
    remedy = f"Give it the labels {{{pairs}}}." if existing else f"Set cluster.namespace_labels: {{{pairs}}}."
    if not selects(selector, labels | wanted):
        remedy = "Set cluster.namespace to one that it selects."
    where = f"the namespace {existing}" if existing else "the run's namespace"
    return [f"Kueue's managedJobsNamespaceSelector leaves out {where}", remedy]


def _why_a_queue_is_required(look: Inspection, config: Object | None) -> str | None:
    settings = look.settings
    if settings.queues:
        return "cluster.queues.training is set"
    if dig(config, "manageJobsWithoutQueueName") and not look.facts.left_out:
        return "Kueue's manageJobsWithoutQueueName is on"
    if _has_default_queue(look):
        return f"the LocalQueue {DEFAULT_QUEUE} takes all work that names no queue"
    return None


def _has_default_queue(look: Inspection) -> bool:
    namespace, named = look.settings.namespace, f"metadata.name={DEFAULT_QUEUE}"
    return bool(namespace and look.listed("LocalQueue", namespace, fieldSelector=named))


def work_of(case: CaseSpec, routes: Routes) -> list[Kind]:
    """The kinds of job that a case makes. Its bare pods only help, unless it makes nothing else."""
    kinds = [routes.kind(name) for name in case.creates if routes.declares(name)]
    work = [kind for kind in kinds if kind.dependants is not None]
    return [kind for kind in work if kind.name != "Pod"] or work


def is_managed(kind: Kind, routes: Routes, config: Object | None) -> bool:
    return settings_of.manages(config, kind, *map(routes.kind, kind.labels_reach))


def blocker(look: Inspection, case: CaseSpec) -> Capability | None:
    facts = look.facts
    if GROUP not in facts.served or not case.creates:
        return None
    work, about_queues = work_of(case, look.routes), Need.KUEUE in case.needs
    if about_queues and work and facts.left_out:
        evidence, remedy = facts.left_out
        return absent("namespace", evidence, remedy, Missing.NOT_CONFIGURED)
    if not (about_queues or facts.queue_required):
        return None
    if facts.would_block:
        why = "" if about_queues else f", and its work must be queued, since {facts.queue_required}"
        return absent("admission", BLOCKING[0] + why, BLOCKING[1], Missing.UNSAFE)
    for kind in work:
        # Kueue would take what an unmanaged job makes for unlabelled work, and hold it or queue it.
        takes_children = not look.settings.queues or dig(facts.kueue_config, "manageJobsWithoutQueueName")
        captured = (
            kind.dependants and not kind.labels_reach and (takes_children or look.once(_has_default_queue))
        )
        if (about_queues or captured) and not is_managed(kind, look.routes, facts.kueue_config):
            managed_as = look.routes.kind(kind.labels_reach[0]) if kind.labels_reach else kind
            return look.capability(settings_of.INTEGRATIONS[str(managed_as)][1])
    return _uncounted(look, case) or _refuses_claims(look, case) or _existing_queue_problem(look, case)


def _uncounted(look: Inspection, case: CaseSpec) -> Capability | None:
    resources = look.settings.accelerator.resources
    if (
        Need.OWN_QUEUES in case.needs
        and case.accelerators
        and not settings_of.charged(resources, look.facts.kueue_config)
    ):
        evidence = f"Kueue's resources.excludeResourcePrefixes leaves {next(iter(resources))} out of quota"
        return absent("quota", evidence, "Have Kueue count it to run this.", Missing.UNSUPPORTED)
    return None


def _refuses_claims(look: Inspection, case: CaseSpec) -> Capability | None:
    config, release = look.facts.kueue_config, release_numbers(look.facts.versions.get("kueue"))
    gated = settings_of.feature_gate(config, "DynamicResourceAllocation", release >= (0, 18))
    if "ResourceClaim" in case.creates and gated and settings_of.manages(config, look.routes.kind("Pod")):
        evidence = (
            "Under its feature gate DynamicResourceAllocation, Kueue admits no pod that names a ResourceClaim, "
            f"and this one must be queued, since {look.facts.queue_required}"
        )
        return absent(
            "claims", evidence, "Run it in a namespace that Kueue does not manage.", Missing.UNSUPPORTED
        )
    return None


def _existing_cluster_queue(look: Inspection) -> Object | Capability | None:
    queues, path = look.settings.queues, look.routes.path
    assert queues
    try:
        local = look.client.send("GET", path("LocalQueue", look.settings.namespace, queues.training))
    except KubeError as error:
        return unknown("queue", f"cluster.queues.training: {error.words}")
    try:
        return look.client.send("GET", path("ClusterQueue", None, local["spec"]["clusterQueue"]))
    except KubeError as error:
        if error.status != 403:
            return unknown("queue", str(error))
        remedy = "Grant that, or set cluster.queues.preempts_nothing if you know it to be so."
        return (
            None if queues.preempts_nothing else absent("queue", error.words, remedy, Missing.NO_PERMISSION)
        )


def _existing_queue_problem(look: Inspection, case: CaseSpec) -> Capability | None:
    if not look.settings.queues:
        return None
    if not isinstance(queue := look.once(_existing_cluster_queue), dict):
        return queue
    policies = dig(queue, "spec", "preemption", default={}).items()
    if active := [f"{key}: {rule}" for key, rule in policies if isinstance(rule, str) and rule != "Never"]:
        evidence = f"ClusterQueue {name_of(queue)} could preempt other people's work ({', '.join(active)})"
        return absent("queue", evidence, "Name a queue that preempts nothing.", Missing.UNSAFE)
    holds_one = case.accelerators and Need.ACCELERATOR in case.needs
    requests = sizes(torch=False)[0] | (look.settings.accelerator.resources if holds_one else {})
    covered = {
        name
        for group in dig(queue, "spec", "resourceGroups", default=[])
        for name in group["coveredResources"]
    }
    ignored = dig(look.facts.kueue_config, "resources", "quotaCheckStrategy") == "IgnoreUndeclared"
    lacking = sorted(settings_of.charged(requests, look.facts.kueue_config).keys() - covered)
    # Without the configuration, the resource may be one that Kueue leaves out. The case then finds out.
    if lacking and look.facts.kueue_config and not ignored:
        return unknown(
            "queue",
            f"ClusterQueue {name_of(queue)} does not cover {' or '.join(lacking)}, which the case's pods ask for. "
            "Add it to the queue's coveredResources, or set cluster.queues.training to another queue.",
        )
    return None
