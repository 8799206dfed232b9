"""Has Kueue's own integrations make the Workload of each job.

A job is first tried as written, in a dry run. It is then created in a queue that does not exist, so that its
Workload is only read, and holds no quota.
"""

import json
import re
import time
from collections import defaultdict
from collections.abc import Collection, Sequence
from copy import deepcopy
from dataclasses import dataclass
from itertools import count
from typing import Any

from harness.core.support.nested import dig, mappings, merged
from harness.kube.inventory.objects import RUNTIME_CLASS, Inventory, KubeObject
from harness.kube.objects import Object, name_of, uid_of
from harness.kube.operators.kueue.names import ADMISSION_GATE, GROUP, PRIORITY_LABEL, QUEUE_LABEL
from harness.queues.model.setup import Workload
from harness.queues.plane.applying import LAG_SECONDS, Applier
from harness.queues.plane.manifests import for_placement, key_in
from harness.queues.plane.programs import INTEGRATIONS
from harness.queues.plane.server import Refused, Server, is_allowed

NOWHERE = "mlconform-nowhere"
# A webhook writes the whole object back, and with it as null each map that its Go type cannot leave out.
MADE_NULL = re.compile(r'(spec\.\S+): Invalid value: "null": \S+ in body must be of type object')
_RUNTIME_UNSEEN = re.compile("not found|must be created before")
_SUSPEND = (("suspend",), ("runPolicy", "suspend"), ("rayClusterConfig", "suspend"))
_BY_ITS_PARENT = f"{GROUP}/pod-suspending-parent"
_DECIDES_NOTHING = {"env", "envFrom", "command", "args", "image", "volumes", "volumeMounts", "entrypoint"}
_NO_WORKLOAD_SECONDS = 30


@dataclass(frozen=True)
class Made:
    """What became of a job: one of these, or none if Kueue leaves it alone."""

    spec: Object | None = None  # that of its Workload
    refused: str = ""  # the server's words on the job, or on what it makes
    error: str = ""  # why Kueue cannot make a Workload
    silent: bool = False  # Kueue holds it, and neither makes a Workload nor says why


def is_suspended(body: Object) -> bool:
    return any(dig(body, "spec", *key) is True for key in _SUSPEND)


def _unsuspended(body: Object) -> Object:
    copy = deepcopy(body)
    for *inside, last in _SUSPEND:
        dig(copy, "spec", *inside, default={}).pop(last, None)
    return copy


def _is_held(reply: Object) -> bool:
    if reply["kind"] == "Pod":
        return {"name": ADMISSION_GATE} in dig(reply, "spec", "schedulingGates", default=[])
    if reply["kind"] in ("StatefulSet", "LeaderWorkerSet"):
        # Before 0.17 a StatefulSet's Workload is made from its first pod.
        own = dig(reply, "spec", "template", "metadata", "annotations", default={})
        return _BY_ITS_PARENT in str(reply) and f"{GROUP}/pod-group-total-count" not in own
    return is_suspended(reply) and not dig(reply, "spec", "clusterSelector")


def _shape(value: Any, keep_labels: bool) -> Any:
    """All that can decide a job's Workload."""
    if isinstance(value, list):
        return [_shape(one, keep_labels) for one in value]
    if not isinstance(value, dict):
        return value
    kept = {key: _shape(one, keep_labels) for key, one in value.items() if key not in _DECIDES_NOTHING}
    for key in ("annotations",) if keep_labels else ("annotations", "labels"):
        if isinstance(kept.get(key), dict):
            kept[key] = {name: one for name, one in kept[key].items() if GROUP in name or "kubeflow" in name}
    return kept


class Integrations:
    def __init__(self, server: Server, applier: Applier, inventory: Inventory) -> None:
        self._server, self._applier, self._inventory = server, applier, inventory
        self._numbers = count(1)
        self._names: set[tuple[str, str]] = set()
        self._by_owner: dict[str, Object] = {}

    def can_make(self, workload: Workload) -> bool:
        job = workload.job
        is_whole = job.opaque or not workload.gaps
        has_runtime = job.obj.kind.name != "TrainJob" or job.uses in self._applier.taken
        if self._server.serves(job.obj.body):
            return has_runtime and is_whole
        return is_whole and job.queues_pods and len(job.pod_sets) == 1 and not is_allowed(job.obj.body)

    def is_of_another_version(self, workload: Workload) -> bool:
        """Than any that its kind's CRD has here."""
        job = workload.job
        is_integrated = job.obj.kind[:2] in INTEGRATIONS and not job.left_alone
        return is_integrated and not self._server.serves(job.obj.body)

    def make(self, workloads: Sequence[Workload], doomed: Collection[Workload] = ()) -> dict[Workload, Made]:
        """Jobs of one shape are made once. Those that are `doomed` to get no Workload are not waited for long."""
        server = self._server
        alike: dict[str, list[Workload]] = defaultdict(list)
        tried = dict(zip(workloads, server.each(self._tried, workloads, "Validating jobs"), strict=True))
        bodies = {workload: one for workload, one in tried.items() if isinstance(one, list)}
        made = {workload: one for workload, one in tried.items() if isinstance(one, Made)}
        for workload, each in bodies.items():
            spreads = any(sign in str(each) for sign in ("podAntiAffinity", "topologySpreadConstraints"))
            nameless = [merged(one, {"metadata": {"name": None}}) for one in each]
            alike[json.dumps(_shape(nameless, spreads), sort_keys=True)].append(workload)
        first = {same[0]: same for same in alike.values()}
        for workload, result in self._created({one: bodies[one] for one in first}, doomed).items():
            made |= dict.fromkeys(first[workload], result)
        return made

    def _tried(self, workload: Workload) -> Made | list[Object]:
        """The objects to create, of which Kueue would make its Workload, unless a dry run settles it."""
        job, applier = workload.job, self._applier
        try:
            if not self._server.serves(job.obj.body):
                held = [self._held(self._pod_of(workload))]
            else:
                held = []
                for obj in job.members or [job.obj]:
                    body = applier.manifest_of(obj)
                    if not (reply := self._dry_run(workload, obj, body)):
                        return Made(refused=applier.refused[obj])
                    if reply["kind"] == "Workload":
                        return Made(spec=reply["spec"])
                    held.append(self._held(body, reply))
        except Refused as refusal:
            return Made(refused=str(refusal))
        return list(filter(None, held)) or Made()

    def _dry_run(self, workload: Workload, obj: KubeObject, body: Object) -> Object | None:
        applier, end = self._applier, time.monotonic() + _NO_WORKLOAD_SECONDS
        self._without_missing_runtime_class(body)
        while not (reply := applier.send(obj, body, dryRun="All")):
            words = applier.refused[obj]
            if nulls := [key_in(path) for path in MADE_NULL.findall(words)]:
                # That refusal stands, and what else is wrong is worth knowing too.
                for *inside, last in nulls:
                    dig(body, *inside, default={})[last] = {}
                return applier.send(obj, body, dryRun="All")
            if not (workload.job.uses and _RUNTIME_UNSEEN.search(words)) or time.monotonic() > end:
                break
            del applier.refused[obj]
            time.sleep(0.1)
        return reply

    def _held(self, body: Object, reply: Object | None = None) -> Object | None:
        """The object that Kueue holds back: this one, or the Job or the pod that a controller makes of it."""
        self._without_missing_runtime_class(body)
        reply = reply or self._server.create(body, dryRun="All", fieldValidation="Ignore")
        namespace = body["metadata"]["namespace"]
        if _is_held(reply) and (not is_suspended(body) or self._would_be_suspended(body)):
            # With those that it was given, such as the queue named `default`.
            labels = dig(reply, "metadata", "labels", default={})
            own = {key: value for key, value in labels.items() if key.startswith(GROUP)}
            return dict(merged(body, {"metadata": {"labels": own}}))
        if template := dig(reply, "spec", "jobTemplate"):
            return self._held(self._from(template, "batch/v1", "Job", namespace))
        if dig(reply, "spec", "template", "spec", "containers"):
            pod = self._from(reply["spec"]["template"], "v1", "Pod", namespace)
            pod["spec"] = for_placement(pod)["spec"]
            return self._held(pod)
        return None

    def _would_be_suspended(self, body: Object) -> bool:
        """For a job that is written suspended, this tells whether Kueue manages it."""
        try:
            return is_suspended(
                self._server.create(_unsuspended(body), dryRun="All", fieldValidation="Ignore")
            )
        except Refused:  # only a webhook's change can have made it invalid
            return True

    def _from(self, template: Object, version: str, kind: str, namespace: str) -> Object:
        written = template.get("metadata") or {}
        metadata = {key: written[key] for key in ("labels", "annotations") if written.get(key)}
        metadata |= {"name": f"mlconform-{next(self._numbers)}", "namespace": namespace}
        return {"apiVersion": version, "kind": kind, "metadata": metadata, "spec": template["spec"]}

    def _pod_of(self, workload: Workload) -> Object:
        """For a kind whose controller is not here, such as KServe's."""
        job = workload.job
        labels = {key: ref.value for key in (QUEUE_LABEL, PRIORITY_LABEL) if (ref := job.label(key))}
        template = for_placement({"spec": job.pod_sets[0].spec}) | {"metadata": {"labels": labels}}
        return self._from(template, "v1", "Pod", workload.namespace)

    def _without_missing_runtime_class(self, body: Object) -> None:
        """The cluster may well have one that the files lack, and no pod is accepted without it."""
        name = dig(body, "spec", "runtimeClassName") if body["kind"] == "Pod" else None
        if isinstance(name, str) and not self._inventory.find(RUNTIME_CLASS, name):
            body["spec"] = merged(body["spec"], {"runtimeClassName": None, "overhead": None})

    def _created(
        self, bodies: dict[Workload, list[Object]], doomed: Collection[Workload]
    ) -> dict[Workload, Made]:
        server = self._server
        watch = server.watch(server.collection("Workload"), on_change=self._note)
        prepared = [[self._in_no_queue(body) for body in each] for each in bodies.values()]
        replies = dict(zip(bodies, server.each(self._create, prepared, "Submitting jobs"), strict=True))
        made = {workload: one for workload, one in replies.items() if isinstance(one, Made)}
        waiting = {workload: one for workload, one in replies.items() if not isinstance(one, Made)}

        def open_() -> list[Workload]:
            failures = server.failures()
            for workload, job in list(waiting.items()):
                if spec := self._by_owner.get(uid_of(job)):
                    queue = dig(bodies[workload][0], "metadata", "labels", QUEUE_LABEL, default="")
                    made[workload] = Made(spec=spec | {"queueName": queue})
                elif words := failures.get((job["metadata"]["namespace"], name_of(job))):
                    made[workload] = Made(error=words)
            for workload in waiting.keys() & made.keys():
                del waiting[workload]
            return list(waiting)

        server.has_settled(
            lambda: [one for one in open_() if one not in doomed],
            _NO_WORKLOAD_SECONDS,
            "Kueue to make each Workload",
        )
        server.has_settled(open_, LAG_SECONDS)
        watch.close()
        return made | dict.fromkeys(waiting, Made(silent=True))

    def _in_no_queue(self, body: Object) -> Object:
        copy = deepcopy(body)
        for labels in (one for one in mappings(copy) if one.get(QUEUE_LABEL)):
            labels[QUEUE_LABEL] = NOWHERE
        if copy["kind"] == "LeaderWorkerSet":
            copy["spec"]["replicas"] = 1
        # Two jobs of the files may have one name, and Kueue's log tells jobs apart by name alone.
        metadata = copy["metadata"]
        if (key := (metadata["namespace"], metadata.get("name"))) in self._names:
            metadata["name"] = f"mlc{next(self._numbers)}"
        self._names.add(key)
        return copy

    def _create(self, bodies: Sequence[Object]) -> Made | Object:
        try:
            replies = [self._server.create(body, fieldValidation="Ignore") for body in bodies]
        except Refused as refusal:
            return Made(refused=str(refusal))
        return replies[0]

    def _note(self, _: Object | None, new: Object | None) -> None:
        for owner in dig(new, "metadata", "ownerReferences", default=[]):
            self._by_owner[owner["uid"]] = dig(new, "spec")
