"""A cluster's present state, as the objects that a private control plane starts from."""

from dataclasses import dataclass, field
from typing import NamedTuple

from harness.core.errors import UsageError
from harness.core.support.nested import dig, merged
from harness.kube.diagnosis.work import JobName, job_of
from harness.kube.inventory.objects import (
    LIMIT_RANGE,
    NAMESPACE,
    NODE,
    PRIORITY_CLASS,
    RUNTIME_CLASS,
    GroupKind,
    KubeObject,
)
from harness.kube.inventory.placement import requirements_of
from harness.kube.inventory.schema import validate
from harness.kube.objects import Object, condition
from harness.kube.operators.kueue.config import blocks_admission, pods_ready_block
from harness.kube.operators.kueue.names import GROUP, JOB_UID_LABEL
from harness.kube.state import kinds
from harness.kube.state.files import exported_kinds
from harness.kube.state.state import State, Unread, uid
from harness.queues.findings import listed
from harness.queues.model import releases
from harness.queues.model.kinds import SETUP_KINDS, schema_of
from harness.queues.model.setup import NAME_LABEL
from harness.queues.plane.manifests import as_node, for_placement
from harness.queues.plane.server import STAND_IN

_REQUIRED = (kinds.CLUSTER_QUEUE, kinds.LOCAL_QUEUE, kinds.FLAVOR, kinds.WORKLOAD)
_AROUND = (NAMESPACE, NODE, LIMIT_RANGE, PRIORITY_CLASS, RUNTIME_CLASS)
# What a new job may name.
_NAMED = ("Runtime", "ResourceClaimTemplate", "DeviceClass")
_OF_A_TOPOLOGY = (f"{GROUP}/podset", f"{GROUP}/tas", f"{GROUP}/workload")


class Gap(NamedTuple):
    """Something that the plan does not carry over. With `blocking`, its answer cannot be relied on."""

    what: str
    why: str
    blocking: bool = False


def holds_quota(workload: Object | None) -> bool:
    return bool(condition(workload, "QuotaReserved"))


def _require_whole(workload: KubeObject) -> None:
    """It is restored without validation, and Kueue cannot list Workloads if one of them is malformed."""
    conditions = workload.at("status", "conditions").each()
    needed = [workload.at("metadata", "creationTimestamp"), workload.at("spec", "podSets", 0, "template")]
    needed += [
        one.at(key) for one in conditions for key in ("type", "status", "reason", "lastTransitionTime")
    ]
    needed += [workload.at("status", "admission", "clusterQueue")] * bool(workload.condition("QuotaReserved"))
    if wrong := [one for one in needed if not one.value]:
        raise UsageError(f"The state's {wrong[0]}: is missing. Write the state with `mlconform export`.")


def stand_in(obj: KubeObject) -> Object:
    """With its uid and its age, by which Kueue breaks ties, and with nothing that ties it to what is not there."""
    gone = dict.fromkeys(("ownerReferences", "deletionTimestamp"))
    labels = {STAND_IN: "restored", JOB_UID_LABEL: None}
    return dict(merged(obj.body, {"metadata": gone | {"labels": labels}}))


@dataclass
class Present:
    state: State
    gaps: list[Gap] = field(default_factory=list)

    def __post_init__(self) -> None:
        state = self.state
        named = [kind for kind in exported_kinds() if kind.name.endswith(_NAMED)]
        wanted = list(dict.fromkeys((*kinds.QUEUES, *_AROUND, *named)))
        state.load(*wanted)
        state.load_work()
        self._unread: dict[GroupKind, str] = {}
        self.setup = [obj for kind in wanted for obj in self._all(kind)]
        self.workloads = [
            one
            for one in self._all(kinds.WORKLOAD)
            if not (one.condition("Finished") or one.get("metadata", "deletionTimestamp"))
        ]
        for obj in (one for one in self.setup if one.kind in SETUP_KINDS):
            validate(obj.at(), schema_of(obj))
        for workload in self.workloads:
            _require_whole(workload)
        self.jobs: dict[str, JobName] = {uid(one): job_of(state, one) for one in self.workloads}
        self.configuration = state.configuration or {}
        self.has_topology = any(one.get("spec", "topologyName") for one in self.of(kinds.FLAVOR))
        self._pods = self._all(kinds.POD) if self.has_topology else []
        self.release = self._release()
        self.gaps += [*self._not_read(), *self._not_continued()]

    def of(self, kind: GroupKind) -> list[KubeObject]:
        return [obj for obj in self.setup if obj.kind == kind]

    def all_but_waiting_work(self) -> list[Object]:
        """What is there before Kueue starts, so that it finds running work as it would after a restart."""
        homes = {obj.namespace for obj in (*self.setup, *self.workloads, *self._pods)} - {""}
        labels: Object = {name: {} for name in homes} | {
            one.name: one.get("metadata", "labels") for one in self.of(NAMESPACE)
        }
        namespaces = [
            {
                "apiVersion": "v1",
                "kind": "Namespace",
                "metadata": {"name": name, "labels": (own or {}) | {NAME_LABEL: name}},
            }
            for name, own in labels.items()
        ]
        # Kueue says afresh whether a queue is active, and nothing here would say so of an admission check.
        others = [
            stand_in(obj) if obj.kind == kinds.ADMISSION_CHECK else merged(stand_in(obj), {"status": None})
            for obj in self.setup
            if obj.kind not in (NAMESPACE, NODE)
        ]
        nodes = map(as_node, self.of(NODE) if self.has_topology else ())
        pods = (_occupant(pod) for pod in self._pods if pod.get("spec", "nodeName") and not pod.has_ended)
        return [*namespaces, *others, *nodes, *pods, *filter(holds_quota, self._restored())]

    def waiting_work(self) -> list[Object]:
        return [one for one in self._restored() if not holds_quota(one)]

    def _restored(self) -> list[Object]:
        # The state may be hours old, and a limit on running time would end jobs that the change never touches.
        return [
            merged(stand_in(one), {"spec": {"maximumExecutionTimeSeconds": None}}) for one in self.workloads
        ]

    def _all(self, kind: GroupKind) -> list[KubeObject]:
        try:
            return list(self.state.find(kind))
        except Unread as unread:
            if kind in _REQUIRED:
                raise
            self._unread[kind] = unread.why
            return []

    def _release(self) -> releases.Release:
        own = releases.version_of(self.state.versions.get("kueue"))
        is_new = any(one.version != "v1beta1" for one in (*self.of(kinds.CLUSTER_QUEUE), *self.workloads))
        chosen = releases.nearest_to(
            own or (releases.NEWEST if is_new else releases.JUDGED[0]).kueue, needs_v1beta2=is_new
        )
        if own[:2] != chosen.kueue[:2]:
            what = (
                f"Kueue {releases.spelled(own)}"
                if own
                else "The cluster's release of Kueue, which is not known"
            )
            self.gaps.append(Gap(what, f"Kueue {chosen.minor} stands in for it."))
        return chosen

    def _not_read(self) -> list[Gap]:
        specs = [one.get("spec", default={}) for one in self.of(kinds.CLUSTER_QUEUE)]
        selected = {
            one["key"] for spec in specs for one in requirements_of(spec.get("namespaceSelector") or {})
        }
        decisive = {
            # kubectl's output does not tell a kind that was left out from one that has no objects.
            kinds.COHORT: kinds.qualified(kinds.COHORT) in self.state.header.unread
            and any(spec.get("cohortName") or spec.get("cohort") for spec in specs),
            kinds.ADMISSION_CHECK: any(
                spec.keys() & {"admissionChecks", "admissionChecksStrategy"} for spec in specs
            ),
            NAMESPACE: bool(selected - {NAME_LABEL}),
            **dict.fromkeys((kinds.TOPOLOGY, NODE, kinds.POD), self.has_topology),
        }
        gaps = [
            Gap(f"Every {kind.name}", why, True) for kind, why in self._unread.items() if decisive.get(kind)
        ]
        minor = (kinds.COHORT, kinds.WORKLOAD_PRIORITY, PRIORITY_CLASS, LIMIT_RANGE)
        if others := [kind.name for kind in minor if kind in self._unread and not decisive.get(kind)]:
            gaps.append(Gap(f"Any {listed(others)}", "The state has none, or they could not be read."))
        if not self.configuration:
            why = (
                f"It was not read ({self.state.missed.get(kinds.CONFIGURATION.name)}), so the defaults hold."
            )
            gaps.append(Gap("Kueue's Configuration, with fair sharing and how it counts resources", why))
        return gaps

    def _not_continued(self) -> list[Gap]:
        settings, version = self.configuration, releases.spelled(self.release.kueue)
        gaps = [Gap("Whether admitted pods find nodes", "Only check asks the scheduler.")]
        if checks := listed(one.name for one in self.of(kinds.ADMISSION_CHECK)):
            gaps.append(Gap(f"The admission check {checks}", "A job counts as started once it has quota."))
        by_usage = (
            one
            for one in self.of(kinds.CLUSTER_QUEUE)
            if "UsageBased" in str(one.get("spec", "admissionScope"))
        )
        if (queues := listed(one.name for one in by_usage)) and settings.get("admissionFairSharing"):
            gaps.append(
                Gap(
                    f"The history of usage in {queues}",
                    "Its LocalQueues start level, so the order may differ.",
                )
            )
        if blocks_admission(settings, version):
            gaps.append(Gap("blockAdmission", "No pod runs here, so jobs start together and not one by one."))
        elif settings and pods_ready_block(settings, version):
            gaps.append(
                Gap("waitForPodsReady", "No pod runs here, so no job is evicted for starting slowly.")
            )
        return gaps


def _occupant(pod: KubeObject) -> Object:
    """A topology's free room is what its nodes' other pods leave."""
    metadata: Object = {"name": pod.name, "namespace": pod.namespace}
    for key in ("labels", "annotations"):
        written = dig(pod.body, "metadata", key, default={})
        metadata[key] = {name: value for name, value in written.items() if name.startswith(_OF_A_TOPOLOGY)}
    spec = for_placement(pod.body)["spec"] | {"nodeName": pod.get("spec", "nodeName")}
    status = {"phase": pod.get("status", "phase", default="Running")}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec, "status": status}
