"""The settings of a site's Kueue under which a case would do harm, or could prove nothing."""

from harness.core.capabilities import Capability, Need, absent
from harness.core.cases.catalog import CaseSpec
from harness.core.errors import Missing
from harness.core.support.nested import dig
from harness.core.target.cluster import ClusterSection
from harness.kube.api.client import KubeClient, KubeError
from harness.kube.api.discovery import Kind, Routes
from harness.kube.case.refusals import unless_forbidden
from harness.kube.inspection import Inspection
from harness.kube.inventory.versions import release_numbers
from harness.kube.labels import RUN_LABEL
from harness.kube.objects import Object, labels_for, name_of, selects
from harness.kube.operators.gateway.operator import GatewayFacts
from harness.kube.operators.kueue import config as settings_of
from harness.kube.operators.kueue import existing_queue
from harness.kube.operators.kueue.facts import KueueFacts
from harness.kube.operators.kueue.keys import KueueKeys
from harness.kube.operators.kueue.names import DEFAULT_QUEUE, GROUP
from harness.kube.operators.kueue.probes import configuration_if_readable, integration
from harness.kube.operators.trainer.operator import TrainerFacts

_UNREAD = (
    "Kueue's configuration could not be read, so blockAdmission is taken to be on, and only dry runs show its "
    "integrations and its namespace selector. Let this user get its ConfigMap, or set cluster.kueue.namespace."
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


def inspect(inspection: Inspection) -> None:
    """Learns whether the run's work must be queued, and whether it may be."""
    inspection.capability(Need.KUEUE)
    if GROUP not in inspection.facts.served:
        return
    facts, versions = inspection.facts.of(KueueFacts), inspection.facts.versions
    config = facts.config = inspection.once(configuration_if_readable)
    facts.release = versions.get("kueue")
    if settings_of.maps_extended_resources(config, facts.release):
        facts.mapped_names = settings_of.mapped_names(config, inspection.listed("DeviceClass"))
    field = inspection.facts.of(TrainerFacts).override_field
    facts.mismatch = mismatch(versions.get("kueue"), versions.get("trainer"), field)
    facts.left_out = _left_out(inspection, config)
    facts.default_queue = has_default_queue(
        inspection.client, inspection.routes, inspection.settings.namespace
    )
    facts.queue_required = _why_a_queue_is_required(inspection.settings, facts)
    if stall := blocking(inspection):
        facts.would_block = None if inspection.settings.of(KueueKeys).kueue.may_block_admission else stall
        inspection.capacity = 1  # cases would stall one another
    inspection.warnings += filter(None, [facts.mismatch, _UNREAD if config is None else None])


def blocking(inspection: Inspection) -> tuple[str, str] | None:
    """Why a queued job could stall every queue, and the remedy."""
    stall = "so each queued job of the run {} stall every queue until it is ready"
    accept = "cluster.kueue.may_block_admission: true to accept that."
    if (config := inspection.once(configuration_if_readable)) is None:
        return (
            f"Kueue's configuration could not be read, and blockAdmission may be on, {stall.format('could')}",
            f"Let this user get its ConfigMap, name its place in cluster.kueue.namespace, or set {accept}",
        )
    if settings_of.blocks_admission(config, inspection.facts.versions.get("kueue")):
        return f"Kueue's waitForPodsReady.blockAdmission is on, {stall.format('would')}", f"Set {accept}"
    return None


def why_not_displaced(inspection: Inspection) -> str | None:
    if GROUP not in inspection.facts.served:
        return None
    counts = "counts every pod whatever its priority"
    flavors = inspection.listed("ResourceFlavor", labelSelector=f"!{RUN_LABEL}")
    if "ResourceFlavor" in inspection.hidden:
        return f"This user may not list ResourceFlavors to rule out topology-aware scheduling, which {counts}"
    name = next((name_of(flavor) for flavor in flavors if dig(flavor, "spec", "topologyName")), None)
    return name and f"Kueue's topology-aware scheduling, which ResourceFlavor {name} uses, {counts}"


def labels_to_match(selector: Object) -> dict[str, str]:
    wanted = labels_for(selector)
    return {} if "kubernetes.io/metadata.name" in wanted else wanted


def _left_out(inspection: Inspection, config: Object | None) -> list[str] | None:
    """Why Kueue ignores the run's namespace, and the remedy."""
    selector, existing = dig(config, "managedJobsNamespaceSelector"), inspection.settings.namespace
    if not selector:
        return None
    labels = {"kubernetes.io/metadata.name": "mlc-run"} | inspection.settings.namespace_labels
    if existing:
        try:
            path = inspection.routes.path("Namespace", None, existing)
            labels = inspection.client.send("GET", path)["metadata"]["labels"]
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


def _why_a_queue_is_required(settings: ClusterSection, facts: KueueFacts) -> str | None:
    if settings.queues:
        return "cluster.queues.training is set"
    if dig(facts.config, "manageJobsWithoutQueueName") and not facts.left_out:
        return "Kueue's manageJobsWithoutQueueName is on"
    return (
        f"the LocalQueue {DEFAULT_QUEUE} takes all work that names no queue" if facts.default_queue else None
    )


def has_default_queue(client: KubeClient, routes: Routes, namespace: str | None) -> bool | None:
    """None if this user may not look."""
    with unless_forbidden():
        return bool(namespace and client.get(routes.path("LocalQueue", namespace, DEFAULT_QUEUE)))
    return None


def work_of(case: CaseSpec, routes: Routes) -> list[Kind]:
    """The kinds of job that a case makes. Its bare pods only help, unless it makes nothing else."""
    kinds = [routes.kind(name) for name in case.creates if routes.declares(name)]
    work = [kind for kind in kinds if kind.dependants is not None or kind.name == "Deployment"]
    return [kind for kind in work if kind.name != "Pod"] or work


def is_managed(kind: Kind, routes: Routes, config: Object | None) -> bool:
    return settings_of.manages(config, kind, *map(routes.kind, kind.labels_reach))


def blocker(inspection: Inspection, case: CaseSpec) -> Capability | None:
    facts = inspection.facts.of(KueueFacts)
    if GROUP not in inspection.facts.served or not case.creates:
        return None
    if Need.KUEUE in case.needs and "queues" in case.fixtures and case.scheduler != "kueue":
        evidence = f"It tests what only Kueue has, and cluster.scheduler is {case.scheduler}"
        return absent("scheduler", evidence, "Set that to kueue to run it.", Missing.UNSUPPORTED)
    gateway_pods = "Gateway" in case.creates and inspection.facts.of(GatewayFacts).runs_pods
    if gateway_pods and facts.default_queue is not False:
        evidence = (
            f"A new Gateway may get pods from its controller, which a LocalQueue {DEFAULT_QUEUE} would take"
        )
        remedy = "Set cluster.gateway.name to an existing Gateway, or drop cluster.namespace."
        return absent("queue", evidence, remedy, Missing.UNSAFE)
    work, about_queues = work_of(case, inspection.routes), Need.KUEUE in case.needs
    if about_queues and work and facts.left_out:
        evidence, remedy = facts.left_out
        return absent("namespace", evidence, remedy, Missing.NOT_CONFIGURED)
    if not (about_queues or facts.queue_required):
        return None
    if harm := inspection.once(existing_queue.harm):
        return harm
    if facts.would_block:
        evidence, remedy = facts.would_block
        why = "" if about_queues else f", and its work must be queued, since {facts.queue_required}"
        return absent("admission", evidence + why, remedy, Missing.UNSAFE)
    for kind in work:
        # What an unmanaged job makes names no queue, so it would run outside the quota or land in another's.
        is_job = kind.dependants and not kind.labels_reach
        if (about_queues or is_job) and not is_managed(kind, inspection.routes, facts.config):
            managed_as = inspection.routes.kind(kind.labels_reach[0]) if kind.labels_reach else kind
            return integration(managed_as.integration or "", f"kueue_{managed_as.name.lower()}", inspection)
    unsupported = _uncounted(inspection, case, facts) or _refuses_claims(inspection, case, facts)
    return unsupported or existing_queue.lack(inspection, case)


def _uncounted(inspection: Inspection, case: CaseSpec, facts: KueueFacts) -> Capability | None:
    resources = inspection.settings.accelerator.resources
    if Need.OWN_QUEUES in case.needs and case.accelerators and not facts.charged(resources):
        evidence = f"Kueue's resources.excludeResourcePrefixes leaves {next(iter(resources))} out of quota"
        return absent("quota", evidence, "Have Kueue count it to run this.", Missing.UNSUPPORTED)
    return None


def _refuses_claims(inspection: Inspection, case: CaseSpec, facts: KueueFacts) -> Capability | None:
    refused = settings_of.refuses_claims(facts.config, facts.release)
    manages_pods = settings_of.manages(facts.config, inspection.routes.kind("Pod"))
    if "ResourceClaim" in case.creates and refused and manages_pods:
        evidence = (
            "This Kueue admits no pod that names a ResourceClaim, "
            f"and this one must be queued, since {facts.queue_required}"
        )
        remedy = "Run it in a namespace that Kueue does not manage."
        return absent("claims", evidence, remedy, Missing.UNSUPPORTED)
    return None
