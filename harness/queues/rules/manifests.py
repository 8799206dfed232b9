"""What the API server, Kueue's webhooks or a job's own operator refuse of the work in a queue."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from harness.core.support.nested import dig
from harness.kube.inventory.amounts import amounts_of, is_device, spelled
from harness.kube.inventory.jobs import Flaw, PodSet, is_elastic
from harness.kube.inventory.objects import FieldRef
from harness.kube.inventory.schema import ANYTHING, unknown_fields, whole_number
from harness.queues.findings import Finding, failure, unchecked
from harness.queues.model import topology
from harness.queues.model.setup import QueueSetup, Workload
from harness.queues.rule_ids import RuleId
from harness.queues.rules.schema import UNKNOWN_FIELD, how_to_mend, names_in, refusal, toleration_flaws


def _any(names: str) -> dict[str, object]:
    return dict.fromkeys(names.split(), ANYTHING)


_RESOURCES = _any("claims limits requests")
_CONTAINER = _any(
    """args command env envFrom image imagePullPolicy lifecycle livenessProbe name ports readinessProbe resizePolicy
    restartPolicy restartPolicyRules securityContext startupProbe stdin stdinOnce terminationMessagePath
    terminationMessagePolicy tty volumeDevices volumeMounts workingDir"""
) | {"resources": _RESOURCES}
POD_FIELDS = _any(
    """activeDeadlineSeconds automountServiceAccountToken dnsConfig dnsPolicy enableServiceLinks ephemeralContainers
    hostAliases hostIPC hostNetwork hostPID hostUsers hostname hostnameOverride imagePullSecrets nodeName nodeSelector
    os overhead preemptionPolicy priority priorityClassName readinessGates resourceClaims restartPolicy runtimeClassName
    schedulerName schedulingGates schedulingGroup securityContext serviceAccount serviceAccountName setHostnameAsFQDN
    shareProcessNamespace subdomain terminationGracePeriodSeconds topologySpreadConstraints volumes"""
) | {
    "affinity": _any("nodeAffinity podAffinity podAntiAffinity"),
    "containers": [_CONTAINER],
    "initContainers": [_CONTAINER],
    "resources": _RESOURCES,
    "tolerations": [_any("effect key operator tolerationSeconds value")],
}
_JOB_FIELDS = _any(
    """activeDeadlineSeconds backoffLimit backoffLimitPerIndex completionMode completions managedBy manualSelector
    maxFailedIndexes parallelism podFailurePolicy podReplacementPolicy selector successPolicy suspend template
    ttlSecondsAfterFinished"""
)
_ANYWHERE = names_in(POD_FIELDS) | set(_JOB_FIELDS)
_CAN_BE_ELASTIC = ("Job", "CronJob", "RayJob", "RayCluster", "RayService")


def refused(setup: QueueSetup) -> Iterator[Finding]:
    for workload in setup.workloads:
        job = workload.job
        if workload.is_queued and not job.opaque:
            flaws = [one for one in job.flaws if one.by == "its operator" or not job.obj.is_stored]
            if not job.obj.is_stored:
                yield from _unknown_fields(workload)
                flaws += [
                    *_of_built_in_pods(workload),
                    *_of_topology(setup, workload),
                    *_of_elasticity(setup, workload),
                ]
            for flaw in (one for one in flaws if one.by != "Kueue" or not setup.is_left_alone(workload)):
                # An operator has its say only after Kueue has admitted the job.
                stops = () if flaw.by == "its operator" else (("invalid", workload),)
                yield failure(
                    flaw.ref, flaw.problem, flaw.fix, rule=RuleId.REFUSED, stops=stops, about=job.obj
                )


def _unknown_fields(workload: Workload) -> Iterator[Finding]:
    job = workload.job
    blocks = [(pods.ref, POD_FIELDS) for pods in job.pod_sets if pods.template and not pods.ref.obj.is_stored]
    if job.obj.kind.group == "batch" and (template := job.pod_sets[0].template):
        blocks.append((FieldRef(job.obj, template.key[:-1]), _JOB_FIELDS))
    for ref, known in (one for block, schema in blocks for one in unknown_fields(block, schema)):
        name = str(ref.key[-1])
        # No CRD looks inside what an AppWrapper wraps.
        stops = () if job.obj.kind.name == "AppWrapper" else (("invalid", workload),)
        if fix := how_to_mend(name, known, _ANYWHERE) or "Put it under requests or limits." * (
            known == list(_RESOURCES)
        ):
            problem = f"There is no field {name} here, so it is refused or dropped."
            yield replace(refusal(ref, problem, fix, UNKNOWN_FIELD), stops=stops, speaker="The API server")
        else:
            yield unchecked(
                f"The field {name}",
                "It is newer than the Kubernetes that these rules follow, or unknown.",
                ref,
                stops=(workload,),
            )


def _of_built_in_pods(workload: Workload) -> Iterator[Flaw]:
    """The server validates the pod template of its own kinds, and of no other."""
    job = workload.job
    if job.obj.kind.group not in ("", "apps", "batch"):
        return
    if job.obj.version != "v1":
        fix = f"Set it to {f'{job.obj.kind.group}/v1'.lstrip('/')}."
        yield Flaw(job.obj.at("apiVersion"), "Kubernetes does not serve this version.", fix, "the server")
    for pods in job.pod_sets:
        for ref, problem, fix in (
            one for each in pods.ref.at("tolerations").each() for one in toleration_flaws(each)
        ):
            yield Flaw(ref, problem, fix, "the server")
        for container in (*pods.ref.at("initContainers").each(), *pods.ref.at("containers").each()):
            resources = container.at("resources")
            requests, limits = (amounts_of(dig(resources.value, key)) for key in ("requests", "limits"))
            for name, amount in (
                (name, amount) for name, amount in (limits | requests).items() if is_device(name)
            ):
                if amount != int(amount):
                    ref = resources.at("requests" if name in requests else "limits", name)
                    yield Flaw(
                        ref,
                        "A device cannot be asked for in part.",
                        f"Raise it to {int(amount) + 1}.",
                        "the server",
                    )
                elif amount != limits.get(name):
                    problem = "A request for a device needs a limit of the same."
                    yield Flaw(
                        resources.at("limits", name), problem, f"Set it to {spelled(amount)}.", "the server"
                    )


def _of_elasticity(setup: QueueSetup, workload: Workload) -> Iterator[Flaw]:
    metadata = workload.job.obj.at("metadata")
    is_refused = setup.release.kueue >= (0, 19) and workload.job.obj.kind.name not in _CAN_BE_ELASTIC
    if (
        is_refused
        and not workload.job.is_template
        and not workload.job.serves
        and is_elastic(metadata, setup.inventory)
    ):
        yield Flaw(
            metadata.at("annotations", "kueue.x-k8s.io/elastic-job"),
            "This kind cannot be elastic.",
            "Remove it.",
        )
    elif (
        workload.job.obj.kind.name == "Job"
        and setup.release.kueue >= (0, 19)
        and is_elastic(metadata, setup.inventory)
    ):
        written = workload.pod_sets[0].annotations
        for ref in filter(None, map(written.get, (topology.REQUIRED, topology.PREFERRED))):
            yield Flaw(ref, "An elastic Job cannot ask for a level of a topology.", "Remove it.")


def _of_topology(setup: QueueSetup, workload: Workload) -> Iterator[Flaw]:
    groups = defaultdict(list)
    for pods in workload.pod_sets if topology.is_on(setup) else ():
        yield from _of_annotations(setup, pods, is_whole=not workload.job.queues_pods)
        if ref := pods.annotations.get(topology.GROUP_NAME):
            groups[ref.value].append((ref, pods))
    # These kinds go through no webhook that looks at groups.
    for members in groups.values() if workload.job.obj.kind.group not in ("", "apps", "batch") else ():
        ref, sets = members[-1][0], [pods for _, pods in members]
        wishes = {
            tuple(
                ref and ref.value
                for ref in map(pods.annotations.get, (topology.REQUIRED, topology.PREFERRED))
            )
            for pods in sets
        }
        if len(sets) != 2 or all(pods.count != 1 for pods in sets):
            yield Flaw(
                ref,
                "A group must have two sets of pods, one of them a single leader.",
                "Remove it from each.",
            )
        elif len(wishes) > 1:
            yield Flaw(
                ref,
                "The two sets of a group must ask for the same topology.",
                "Give both the same annotation.",
            )


def _of_annotations(setup: QueueSetup, pods: PodSet, *, is_whole: bool) -> Iterator[Flaw]:
    required, preferred, unconstrained, level, size, layers, group = map(
        pods.annotations.get, topology.ANNOTATIONS
    )
    wishes, count = list(filter(None, (required, preferred, unconstrained))), pods.full_count or pods.count
    if len(wishes) > 1:
        yield Flaw(wishes[-1], "Pods may ask for a topology in only one way.", "Remove it.")
    if unconstrained and str(unconstrained.value) not in (*topology.TRUE, *topology.FALSE):
        yield Flaw(unconstrained, "It must be true or false.", 'Set it to "true".')
    if (lone := level or size) and not (level and size):
        yield Flaw(lone, "A slice needs both its level and its size.", "Remove it, or add the other.")
    elif size and not 0 < whole_number(str(size.value)) <= (count if is_whole else 2**31):
        yield Flaw(size, f"A slice must have from 1 to {count} pods.", f'Set it to "{count}".')
    if group and (level or size or layers or not (required or preferred)):
        yield Flaw(
            group, "A group needs a required or a preferred topology, and can have no slices.", "Remove it."
        )
    if (
        layers
        and setup.release.kueue >= (0, 17)
        and not setup.inventory.platform.gate("TASMultiLayerTopology", (0, 19))
    ):
        yield Flaw(
            layers, "This needs Kueue's gate TASMultiLayerTopology.", "Remove it, or turn the gate on."
        )
