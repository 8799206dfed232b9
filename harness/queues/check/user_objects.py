"""Applies the files' own objects to a private control plane, and submits the work that they hold."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import count
from typing import Any

from harness.core.support.nested import mapped, merged
from harness.core.waiting import poll
from harness.kube.api.client import KubeError
from harness.kube.api.discovery import UnknownKind
from harness.kube.case.refusals import CACHE_LAG
from harness.kube.inventory.jobs import DEVICE_COUNTERS
from harness.kube.inventory.objects import LIMIT_RANGE, NAMESPACE, PRIORITY_CLASS, RUNTIME_CLASS, KubeObject
from harness.kube.inventory.schema import PLACEHOLDER
from harness.kube.objects import Object, condition, label, name_of, uid_of
from harness.kube.operators.kueue.config import INTEGRATIONS
from harness.kube.operators.kueue.names import JOB_UID_LABEL, PRIORITY_LABEL, QUEUE_LABEL
from harness.queues.findings import Finding, failure, unchecked
from harness.queues.model import kinds
from harness.queues.model.setup import QueueSetup, Workload
from harness.queues.replay.copy import wait_judged, without_effects
from harness.queues.replay.decisions import LiveWorkload, Trial, refusals_of
from harness.queues.replay.stage import ReplayStage
from harness.queues.rules.admission import MOST_POD_SETS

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


def as_written(obj: KubeObject) -> Object:
    """Without what a server added to it, and with something in the place of each placeholder."""
    kept = ("name", "labels", "annotations")
    metadata = {key: value for key in kept if (value := obj.get("metadata", key))}
    body = {key: value for key, value in obj.body.items() if key != "status"} | {"metadata": metadata}
    if obj.kind.name == "Job" and not obj.get("spec", "manualSelector"):
        unlabelled = {"metadata": {"labels": _ASSIGNED}}
        body = merged(body, unlabelled | {"spec": {"selector": None, "template": unlabelled}})

    def filled(value: object) -> object:
        if isinstance(value, str):
            # The plane has no nodes, so a wish for a topology would be refused whatever the setup.
            return PLACEHOLDER.sub("placeholder", value).replace(_TOPOLOGY_WISH, "mlconform.dev/")
        return value

    return dict(mapped(_blanked(body), filled))


class UserObjects:
    """`answers` has Kueue's words by what they are about, and `findings` what no rule foresaw."""

    def __init__(self, setup: QueueSetup, stage: ReplayStage, foreseen: Sequence[Finding]) -> None:
        self.answers: dict[object, str] = {}
        self.findings: list[Finding] = []
        self._setup, self._stage = setup, stage
        self._foreseen = {key for one in foreseen for key in one.stops}
        self._absent: set[KubeObject] = set()
        self._submitted: dict[str, LiveWorkload] = defaultdict(LiveWorkload)
        self._paths: dict[LiveWorkload, str] = {}
        self._numbers = count(1)

    def apply(self) -> bool:
        """Whether the server took every one of Kueue's own objects."""
        inventory = self._setup.inventory
        for name in sorted({obj.namespace for obj in inventory} - {""}):
            self._make_namespace(name)
        claims = (kind for one in DEVICE_COUNTERS.given() for kind in one.needs)
        around = inventory.of(PRIORITY_CLASS, RUNTIME_CLASS, LIMIT_RANGE, *claims)
        templates = dict.fromkeys(one.job.obj for one in self._setup.workloads if one.job.is_template)
        for obj in (*(one for one in around if not one.name.startswith("system-")), *templates):
            self._create(obj, as_written(obj))
        own = inventory.of(*kinds.QUEUE_KINDS)
        for obj in own:
            self._apply_queue_object(obj)
        if self._absent.intersection(own):
            return False
        self._wait_until_judged()
        return True

    def submit_work(self) -> None:
        stage = self._stage
        stage.observer.watch(
            "Workload", stage.routes.path("Workload"), {"labelSelector": JOB_UID_LABEL}, on_change=self._note
        )
        trials = {}
        for workload in filter(self._can_submit, self._setup.workloads):
            obj, manifest = workload.job.obj, self._work_of(workload)
            # The kind itself goes through its webhooks, even where only a pod of it is queued.
            whole, renamed = as_written(obj), merged(manifest, {"metadata": {"name": "dry-run"}})
            whole["metadata"]["name"] = "dry-run"
            taken = workload.job.serves or self._create(obj, whole, workload, dryRun="All")
            if taken and self._create(obj, renamed, workload, dryRun="All"):
                doomed = bool({workload, ("invalid", workload)} & self._foreseen)
                trials[Trial(partial(self._submit, workload, manifest), self._withdraw, doomed)] = workload
        for trial, words in refusals_of(stage, list(trials)).items():
            workload = trials[trial]
            self.answers[workload] = self.answers["invalid", workload] = words
            if words and not trial.doomed:
                ref = workload.job.obj.at()
                self.findings.append(failure(ref, "It is never admitted.", "", words, said=True))

    def _can_submit(self, workload: Workload) -> bool:
        job, setup = workload.job, self._setup
        kind = f"{job.obj.kind.name}.{job.obj.kind.group}"
        classes = filter(None, (one.spec.get("priorityClassName") for one in job.pod_sets))
        return (
            bool(workload.queue_label or workload.local)
            and (job.replicas is not None or kind in INTEGRATIONS)
            and 0 < len(job.pod_sets) <= MOST_POD_SETS
            and not (workload.gaps or job.is_template or job.uses in self._absent)
            and not setup.settings.ignores_uncovered
            # With a missing class there is no Workload to ask about.
            and workload.priority is not None
            and all(setup.value_of(PRIORITY_CLASS, name) is not None for name in classes)
            and ("unmanaged", workload) not in self._foreseen
            and not workload.namespace.startswith(("kube-system", "kueue-system"))
        )

    def _work_of(self, workload: Workload) -> Object:
        job = workload.job
        labels = {QUEUE_LABEL: workload.queue_label.value if workload.queue_label else "default"}
        if job.replicas is None:
            return dict(merged(as_written(job.obj), {"metadata": {"labels": labels}}))
        if priority := job.label(PRIORITY_LABEL):
            labels[PRIORITY_LABEL] = priority.value
        spec = dict(job.pod_sets[0].spec)
        for key in {"containers", "initContainers"} & spec.keys():
            spec[key] = [
                one | {"name": f"{key.lower()}{index}", "image": "none"}
                for index, one in enumerate(spec[key])
            ]
        if not self._setup.inventory.find(RUNTIME_CLASS, spec.get("runtimeClassName", "")):
            spec.pop("runtimeClassName", None)
        return {"apiVersion": "v1", "kind": "Pod", "metadata": {"labels": labels}, "spec": spec}

    def _submit(self, workload: Workload, manifest: Object) -> LiveWorkload:
        named = merged(manifest, {"metadata": {"name": f"work-{next(self._numbers)}"}})
        path = self._stage.routes.path(self._stage.routes.kind_of(named), workload.namespace)
        made = self._stage.client.send("POST", path, named)
        with self._stage.observer.changed:
            live = self._submitted[uid_of(made)]
        self._paths[live] = f"{path}/{name_of(made)}"
        return live

    def _withdraw(self, live: LiveWorkload) -> None:
        stage, latest = self._stage, live.latest
        assert latest
        path = stage.routes.path("Workload", latest["metadata"]["namespace"], name_of(latest))
        for each in (self._paths[live], path):
            with suppress(KubeError):  # the first may have taken the second with it
                stage.client.send("DELETE", each, {"propagationPolicy": "Background"})
        with suppress(KubeError):
            stage.client.send("PATCH", path, {"metadata": {"finalizers": None}})

    def _note(self, _: Object | None, new: Object | None) -> None:
        if new:
            self._submitted[label(new, JOB_UID_LABEL)].update(new)

    def _make_namespace(self, name: str) -> None:
        stage, obj = self._stage, self._setup.inventory.find(NAMESPACE, name)
        written = obj.get("metadata", "labels", default={}) if obj else {}
        # Pod Security would refuse the stripped pods that stand for a Deployment's.
        metadata = {"labels": {key: written[key] for key in written if not key.startswith("pod-security.")}}
        if stage.client.get(path := stage.routes.path("Namespace", None, name)):
            stage.client.send("PATCH", path, {"metadata": metadata})
        else:
            stage.client.send("POST", stage.routes.path("Namespace"), {"metadata": metadata | {"name": name}})
        with suppress(KubeError):  # a controller may have been quicker
            stage.client.send("POST", f"{path}/serviceaccounts", {"metadata": {"name": "default"}})

    def _apply_queue_object(self, obj: KubeObject) -> None:
        body = as_written(obj)
        if obj.version not in kinds.VERSIONS:
            body["apiVersion"] = f"{obj.kind.group}/{kinds.VERSIONS[-1]}"
            if obj.kind == kinds.COHORT and (parent := obj.get("spec", kinds.parent_key(obj))):
                body["spec"]["parentName"] = parent
        has_effects = obj.kind in (kinds.CLUSTER_QUEUE, kinds.FLAVOR)
        usable = body | {"spec": without_effects(obj)} if has_effects else body
        if obj.kind == kinds.CLUSTER_QUEUE:
            selector, locals_ = obj.get("spec", "namespaceSelector"), self._setup.local_queues[obj.name]
            # The labels of a made-up namespace are unknown, so they must refuse nothing.
            if any(self._setup.selects(selector, local.namespace) is None for local in locals_):
                usable["spec"]["namespaceSelector"] = {}
        if usable == body or self._create(obj, body, dryRun="All"):
            self._create(obj, usable)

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

    def _create(self, obj: KubeObject, body: Object, excuse: object = None, **query: str) -> bool:
        """A refusal becomes a finding, unless a rule foresaw it for the object or for `excuse`."""
        stage = self._stage

        def refusal() -> str:
            try:
                path = stage.routes.path(stage.routes.kind_of(body), obj.namespace)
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
            what = f"What a server makes of {obj.title}"
            self.findings.append(unchecked(what, str(error), obj.at("apiVersion")))
            self._absent.add(obj)
            return False
        if words:
            self._refused(obj, words, excuse)
        return obj not in self._absent

    def _refused(self, obj: KubeObject, words: str, excuse: object) -> None:
        self._absent.add(obj)
        if key := next((key for key in (obj, ("invalid", excuse)) if key in self._foreseen), None):
            self.answers[key] = words
        elif PLACEHOLDER.search(str(obj.body)):
            why = f"With its placeholders, this one says: {words}"
            self.findings.append(unchecked(f"Whether a server takes {obj.title}", why, obj.at()))
        else:
            fix = "Change the field that it names."
            self.findings.append(failure(obj.at(), "The server refuses it.", fix, words, said=True))
