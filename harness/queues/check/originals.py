"""Applies the files' own objects to a private control plane, and submits the work that they hold."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import count
from typing import Any

from harness.core.support.nested import dig, mapped, merged
from harness.core.waiting import poll
from harness.kube.api.client import KubeError
from harness.kube.api.discovery import UnknownKind
from harness.kube.case.refusals import CACHE_LAG
from harness.kube.inventory.fields import PLACEHOLDER
from harness.kube.inventory.items import LIMIT_RANGE, NAMESPACE, PRIORITY_CLASS, RUNTIME_CLASS, Item
from harness.kube.inventory.shapes import DEVICE_COUNTERS
from harness.kube.objects import Object, condition, label, name_of, uid_of
from harness.kube.operators.kueue.config import INTEGRATIONS
from harness.kube.operators.kueue.names import JOB_UID_LABEL, PRIORITY_LABEL, QUEUE_LABEL
from harness.queues.findings import Finding, Weight, unchecked
from harness.queues.replay.copy import wait_judged, without_effects
from harness.queues.replay.decisions import Entry, Ticket, refusals_of
from harness.queues.replay.stage import ReplayStage
from harness.queues.rules.admission import MOST_POD_SETS
from harness.queues.setup import kinds
from harness.queues.setup.model import Demand, QueueSetup

# A server gives a Job these, and refuses a new one that brings them.
_ASSIGNED = dict.fromkeys(
    f"{prefix}{name}" for prefix in ("", "batch.kubernetes.io/") for name in ("controller-uid", "job-name")
)
_TOPOLOGY_WISH = "kueue.x-k8s.io/podset-"
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


def _blanked(value: Any, inside: bool = False) -> Any:
    """Without the values of environments and command lines, which a server may quote when it refuses."""
    if isinstance(value, list):
        return [_blanked(one, inside) for one in value]
    if isinstance(value, dict):
        given = {key for key in ("env", "command", "args") if isinstance(value.get(key), list)}
        return {
            key: _blanked(one, key in given or (inside and key == "value"))
            for key, one in value.items()
            if key != _LAST_APPLIED
        }
    if inside and value:
        return "hidden" if isinstance(value, str) else 1  # what is not text is still refused
    return value


def as_written(item: Item) -> Object:
    """Without what a server added to it, and with something in the place of each placeholder."""
    metadata = {
        key: item.get("metadata", key)
        for key in ("name", "labels", "annotations")
        if item.get("metadata", key)
    }
    body = {key: value for key, value in item.body.items() if key != "status"} | {"metadata": metadata}
    if item.kind.name == "Job" and not item.get("spec", "manualSelector"):
        unlabelled = {"metadata": {"labels": _ASSIGNED}}
        body = merged(body, unlabelled | {"spec": {"selector": None, "template": unlabelled}})

    def filled(value: object) -> object:
        if isinstance(value, str):
            # The plane has no nodes, so a wish for a topology would be refused whatever the setup.
            return PLACEHOLDER.sub("placeholder", value).replace(_TOPOLOGY_WISH, "mlconform.dev/")
        return value

    return dict(mapped(_blanked(body), filled))


class Originals:
    """`answers` has Kueue's words by what they are about, and `findings` what no rule foresaw."""

    def __init__(self, setup: QueueSetup, stage: ReplayStage, foreseen: Sequence[Finding]) -> None:
        self.answers: dict[object, str] = {}
        self.findings: list[Finding] = []
        self._setup, self._stage = setup, stage
        self._foreseen = {key for one in foreseen for key in one.stops}
        self._absent: set[Item] = set()
        self._tickets: dict[str, Ticket] = defaultdict(Ticket)
        self._paths: dict[Ticket, str] = {}
        self._numbers = count(1)

    def apply(self) -> bool:
        """Whether the server took every one of Kueue's own objects."""
        inventory = self._setup.inventory
        for name in sorted({item.namespace for item in inventory} - {""}):
            self._make_namespace(name)
        around = (
            PRIORITY_CLASS,
            RUNTIME_CLASS,
            LIMIT_RANGE,
            *(kind for one in DEVICE_COUNTERS.given() for kind in one.needs),
        )
        templates = dict.fromkeys(one.shape.item for one in self._setup.demands if one.shape.is_template)
        for item in (
            *(item for kind in around for item in inventory.of(kind) if not item.name.startswith("system-")),
            *templates,
        ):
            self._create(item, as_written(item))
        own = [item for kind in kinds.QUEUE_KINDS for item in inventory.of(kind)]
        for item in own:
            self._apply_queue_object(item)
        if self._absent.intersection(own):
            return False
        self._wait_until_judged()
        return True

    def submit_work(self) -> None:
        stage = self._stage
        stage.observer.watch(
            "Workload", stage.routes.path("Workload"), {"labelSelector": JOB_UID_LABEL}, on_change=self._note
        )
        entries = {}
        for demand in filter(self._can_submit, self._setup.demands):
            item, manifest = demand.shape.item, self._work_of(demand)
            # The kind itself goes through its webhooks, even where only a pod of it is queued.
            whole = as_written(item) | {"metadata": as_written(item)["metadata"] | {"name": "dry-run"}}
            trial = merged(manifest, {"metadata": {"name": "dry-run"}})
            taken = demand.shape.serves or self._create(item, whole, demand, dryRun="All")
            if taken and self._create(item, trial, demand, dryRun="All"):
                doomed = bool({demand, ("invalid", demand)} & self._foreseen)
                entries[Entry(partial(self._submit, demand, manifest), self._withdraw, doomed)] = demand
        for entry, words in refusals_of(stage, list(entries)).items():
            demand = entries[entry]
            self.answers[demand] = self.answers["invalid", demand] = words
            if words and not entry.doomed:
                self.findings.append(
                    Finding(
                        Weight.FAILURE, demand.shape.item.at(), "It is never admitted.", "", words, said=True
                    )
                )

    def _can_submit(self, demand: Demand) -> bool:
        shape, setup = demand.shape, self._setup
        kind = f"{shape.item.kind.name}.{shape.item.kind.group}"
        classes = (
            one.spec["priorityClassName"] for one in shape.pod_sets if one.spec.get("priorityClassName")
        )
        return (
            bool(demand.queue_label or demand.local)
            and (shape.replicas is not None or kind in INTEGRATIONS)
            and 0 < len(shape.pod_sets) <= MOST_POD_SETS
            and not (
                demand.gaps
                or shape.is_template
                or shape.uses in self._absent
                or setup.settings.ignores_uncovered
            )
            # With a missing class there is no Workload to ask about.
            and demand.priority is not None
            and all(setup.value_of(PRIORITY_CLASS, name) is not None for name in classes)
            and ("unmanaged", demand) not in self._foreseen
            and not demand.namespace.startswith(("kube-system", "kueue-system"))
        )

    def _work_of(self, demand: Demand) -> Object:
        shape = demand.shape
        labels = {QUEUE_LABEL: demand.queue_label.value if demand.queue_label else "default"}
        if shape.replicas is None:
            return dict(merged(as_written(shape.item), {"metadata": {"labels": labels}}))
        if priority := shape.label(PRIORITY_LABEL):
            labels[PRIORITY_LABEL] = priority.value
        spec = dict(shape.pod_sets[0].spec)
        for key in {"containers", "initContainers"} & spec.keys():
            spec[key] = [
                one | {"name": f"{key.lower()}{index}", "image": "none"}
                for index, one in enumerate(spec[key])
            ]
        if not self._setup.inventory.find(RUNTIME_CLASS, spec.get("runtimeClassName", "")):
            spec.pop("runtimeClassName", None)
        return {"apiVersion": "v1", "kind": "Pod", "metadata": {"labels": labels}, "spec": spec}

    def _submit(self, demand: Demand, manifest: Object) -> Ticket:
        named = merged(manifest, {"metadata": {"name": f"work-{next(self._numbers)}"}})
        path = self._stage.routes.path(self._stage.routes.kind_of(named), demand.namespace)
        made = self._stage.client.send("POST", path, named)
        with self._stage.observer.changed:
            ticket = self._tickets[uid_of(made)]
        self._paths[ticket] = f"{path}/{name_of(made)}"
        return ticket

    def _withdraw(self, ticket: Ticket) -> None:
        stage, workload = self._stage, ticket.workload
        assert workload
        path = stage.routes.path("Workload", workload["metadata"]["namespace"], name_of(workload))
        for each in (self._paths[ticket], path):
            with suppress(KubeError):  # the first may have taken the second with it
                stage.client.send("DELETE", each, {"propagationPolicy": "Background"})
        with suppress(KubeError):
            stage.client.send("PATCH", path, {"metadata": {"finalizers": None}})

    def _note(self, _: Object | None, new: Object | None) -> None:
        if new:
            self._tickets[label(new, JOB_UID_LABEL)].update(new)

    def _make_namespace(self, name: str) -> None:
        stage, item = self._stage, self._setup.inventory.find(NAMESPACE, name)
        # Pod Security would refuse the stripped pods that stand for a Deployment's.
        labels = {
            k: v
            for k, v in dig(item and item.body, "metadata", "labels", default={}).items()
            if not k.startswith("pod-security.")
        }
        if stage.client.get(path := stage.routes.path("Namespace", None, name)):
            stage.client.send("PATCH", path, {"metadata": {"labels": labels}})
        else:
            stage.client.send(
                "POST", stage.routes.path("Namespace"), {"metadata": {"name": name, "labels": labels}}
            )
        with suppress(KubeError):  # a controller may have been quicker
            stage.client.send("POST", f"{path}/serviceaccounts", {"metadata": {"name": "default"}})

    def _apply_queue_object(self, item: Item) -> None:
        body = as_written(item)
        if item.version not in kinds.VERSIONS:
            body["apiVersion"] = f"{item.kind.group}/{kinds.VERSIONS[-1]}"
            if item.kind == kinds.COHORT and (parent := item.get("spec", kinds.parent_field(item))):
                body["spec"]["parentName"] = parent
        usable = (
            body | {"spec": without_effects(item)}
            if item.kind in (kinds.CLUSTER_QUEUE, kinds.FLAVOR)
            else body
        )
        if item.kind == kinds.CLUSTER_QUEUE:
            selector, locals_ = item.get("spec", "namespaceSelector"), self._setup.local_queues[item.name]
            # The labels of a made-up namespace are unknown, so they must refuse nothing.
            if any(self._setup.selects(selector, local.namespace) is None for local in locals_):
                usable["spec"]["namespaceSelector"] = {}
        if usable == body or self._create(item, body, dryRun="All"):
            self._create(item, usable)

    def _wait_until_judged(self) -> None:
        setup = self._setup
        active = {name: setup.is_active(queue) for name, queue in setup.queues.items()}
        for name, seen in wait_judged(self._stage, "ClusterQueue", None, "", active).items():
            if refusal := condition(seen, "Active", "False"):
                self.answers[setup.queues[name]] = refusal["message"]
        locals_ = {
            f"{one.namespace}/{one.name}": active.get(one.get("spec", "clusterQueue"), False)
            and not setup.is_stopped(one)
            for one in setup.inventory.of(kinds.LOCAL_QUEUE)
        }
        wait_judged(self._stage, "LocalQueue", None, "", locals_)

    def _create(self, item: Item, body: Object, excuse: object = None, **query: str) -> bool:
        """A refusal becomes a finding, unless a rule foresaw it for the item or for `excuse`."""
        stage = self._stage

        def refusal() -> str:
            try:
                path = stage.routes.path(stage.routes.kind_of(body), item.namespace)
                stage.client.send("POST", path, body, fieldValidation="Ignore", **query)
            except KubeError as error:
                if error.status not in (400, 403, 422):
                    raise
                return error.words
            return ""

        try:
            words = refusal()
            with suppress(AssertionError):
                if any(sign in words for sign in CACHE_LAG):
                    words = poll(
                        "admission to see what was applied", refusal, lambda seen: not seen, stage.quiet
                    )
        except UnknownKind as error:
            words = ""
            self._absent.add(item)
            self.findings.append(
                unchecked(f"What a server makes of {item.title}", str(error), item.at("apiVersion"))
            )
        if words:
            self._absent.add(item)
            if key := next((key for key in (item, ("invalid", excuse)) if key in self._foreseen), None):
                self.answers[key] = words
            elif PLACEHOLDER.search(str(item.body)):
                self.findings.append(
                    unchecked(
                        f"Whether a server takes {item.title}",
                        f"With its placeholders, this one says: {words}",
                        item.at(),
                    )
                )
            else:
                self.findings.append(
                    Finding(
                        Weight.FAILURE,
                        item.at(),
                        "The server refuses it.",
                        "Change the field that it names.",
                        words,
                        said=True,
                    )
                )
        return item not in self._absent
