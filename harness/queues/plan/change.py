"""The files as a change to the restored state, which can be taken back."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any
from uuid import uuid4

from harness.core.errors import UsageError
from harness.core.support.nested import dig, merged
from harness.kube.diagnosis.work import JobName
from harness.kube.inventory.amounts import amount_of
from harness.kube.inventory.objects import NODE, Inventory, KubeObject
from harness.kube.objects import Object
from harness.kube.state.times import as_time
from harness.queues.findings import listed
from harness.queues.model import kinds
from harness.queues.model.configuration import KueueConfig
from harness.queues.model.releases import spelled
from harness.queues.model.setup import QueueSetup, Workload
from harness.queues.plan.present import Gap, Present
from harness.queues.plane import applying
from harness.queues.plane.configuration import taken_from
from harness.queues.plane.integrations import Integrations
from harness.queues.plane.manifests import as_node
from harness.queues.plane.programs import bound_for_a_queue
from harness.queues.plane.server import STAND_IN, Server

MOST_NEW_WORKLOADS = 5000
_QUANTITIES = ("nominalQuota", "borrowingLimit", "lendingLimit", "weight")


def _as_patch(old: Any, new: Any) -> Any:
    """The merge patch that turns one into the other."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    return dict.fromkeys(old) | {key: _as_patch(old.get(key), value) for key, value in new.items()}


def _content(body: Object) -> Object:
    labels = dig(body, "metadata", "labels", default={})
    own = {key: value for key, value in body.items() if key not in ("metadata", "status")}
    return own | {"metadata": {"labels": {key: labels[key] for key in labels if key != STAND_IN}}}


def _meaning(value: Any, key: str = "") -> Any:
    """A cluster respells quantities and adds an empty spec, so its object may only look unlike its file."""
    if isinstance(value, dict):
        return {name: _meaning(one, name) for name, one in value.items() if (name, one) != ("spec", {})}
    if isinstance(value, list):
        return [_meaning(one) for one in value]
    with suppress(ValueError):  # a label or a selector may have such a key too
        return amount_of(value) if key in _QUANTITIES else value
    return value


class Change:
    """`changed` has what the files add to the setup, or alter in it."""

    def __init__(self, present: Present, files: QueueSetup) -> None:
        self.changed: list[KubeObject] = []
        self.gaps: list[Gap] = []
        self._present, self._files = present, files.inventory
        self._before: dict[KubeObject, Object | None] = {}
        written = files.settings.written
        self.configuration = (
            written if written and taken_from(written) != taken_from(present.configuration) else None
        )
        own = KubeObject(kinds.CONFIGURATION, present.configuration) if present.configuration else None
        settings = KueueConfig(files.settings.obj or own, spelled(present.release.kueue))
        self._setup = replace(files, inventory=self._merged(), settings=settings, release=present.release)
        self.new_jobs = self._new_jobs()

    def _merged(self) -> Inventory:
        """The files over the state's setup, so that a new job finds its queue and its runtime."""
        inventory, own = Inventory(from_files=True), {obj.title for obj in self._files}
        for obj in (*self._files, *(one for one in self._present.setup if one.title not in own)):
            inventory.add(obj)
        inventory.others = self._files.others
        return inventory

    def _new_jobs(self) -> dict[Workload, int]:
        """Each job that the cluster lacks, with the number of Workloads that it would add."""
        running: dict[JobName, int] = {}
        for job in self._present.jobs.values():
            running[job] = running.get(job, 0) + 1
        new, same, later = {}, [], []
        for workload in bound_for_a_queue(self._setup):
            obj = workload.job.obj
            there, wanted = running.get(name_of_job(workload), 0), _replicas(workload)
            if obj.kind.name == "CronJob":
                later.append(obj.title)
            elif there and (wanted <= there or workload.job.part):
                same.append(obj.title)
            elif not (obj.is_stored and not there):
                new[workload] = wanted - there
        if sum(new.values()) > MOST_NEW_WORKLOADS:
            raise UsageError(
                f"The files would add over {MOST_NEW_WORKLOADS} Workloads. Plan fewer jobs at a time."
            )
        if same:
            self.gaps.append(
                Gap(f"Any change to {listed(same)}", "It is on the cluster already, and stays as it is.")
            )
        if later:
            self.gaps.append(Gap(f"The jobs of {listed(later)}", "Applying a CronJob starts none."))
        return new

    def apply_setup(self, server: Server) -> None:
        """As `kubectl apply` would. Only what differs is written, so that it all goes in at nearly one time."""
        self._server, self._applier = server, applying.Applier(server)
        self._applier.taken.update(self._present.setup)
        steps = applying.of_kinds(self._files, (*applying.SURROUNDINGS, *applying.QUEUES))
        objects = [obj for step in steps for obj in step if obj.kind.name != "Namespace"]
        self._write(steps[0])
        self._applier.make_namespaces(obj.namespace for obj in (*self._files, *self._files.others))
        self._write(objects)
        if self._present.has_topology or any(
            one.get("spec", "topologyName") for one in self._files.of(kinds.FLAVOR)
        ):
            old = {one.name: as_node(one) for one in self._present.of(NODE)}
            nodes = [one for one in self._files.of(NODE) if as_node(one) != old.get(one.name)]
            server.restore([as_node(one) for one in nodes])
            self._before |= {one: old.get(one.name) for one in nodes}
            self.changed += nodes

    def _write(self, objects: list[KubeObject]) -> None:
        """Queues that exist change in one step. Between two steps a cohort could have quota that it never had."""
        server, together = self._server, []
        tried = server.each(self._tried, objects, "Validating")
        for obj, (old, body, result) in zip(objects, tried, strict=True):
            if body:
                if old and obj.kind.name in ("ClusterQueue", "Cohort"):
                    together.append(result)
                else:
                    self._send(obj, old, body)
                self._before[obj] = old
                self.changed.append(obj)
                if obj.kind.name == "AdmissionCheck" and not old:
                    self._applier.activate(body)
        server.restore(together)

    def _tried(self, obj: KubeObject) -> tuple[Object | None, Object | None, Object]:
        """The object as it is, what is to be sent for it if it differs, and what the server would store."""
        server, body = self._server, self._applier.manifest_of(obj)
        if not server.serves(body):
            release = self._present.release.minor
            raise UsageError(
                f"{obj.at('apiVersion')}: is not served with Kueue {release}. Write a version that is."
            )
        if old := server.client.get(server.path_to(body)):
            # A label that the file lacks may be somebody else's, so it stays.
            metadata = merged(body["metadata"], {"labels": {}})
            metadata["labels"][STAND_IN] = None
            body = _as_patch(_content(old), body) | {"metadata": metadata}
        reply = self._send(obj, old, body, dryRun="All")
        return old, None if old and _meaning(_content(reply)) == _meaning(_content(old)) else body, reply

    def _send(self, obj: KubeObject, old: Object | None, body: Object, **query: str) -> Object:
        reply = self._applier.send(obj, body, "PATCH" if old else "POST", **query)
        if not reply or obj in self._applier.refused:
            raise UsageError(f"{obj.at()}: cannot be applied: {self._applier.refused[obj]}")
        return reply

    def undo_setup(self) -> None:
        server = self._server
        for obj, old in reversed(self._before.items()):
            if old:
                server.restore([old])
            else:
                path = server.path_to(as_node(obj) if obj.kind == NODE else self._applier.manifest_of(obj))
                server.send("DELETE", path)

    def new_workloads(self) -> Iterator[tuple[JobName, Object | str]]:
        """Each Workload that Kueue makes of the new jobs, or the words in which a job is refused."""
        server, applier = self._server, self._applier
        integrations = Integrations(server, applier, self._setup.inventory)
        made = integrations.make([one for one in self.new_jobs if integrations.can_make(one)])
        # Kueue orders by whole seconds, so each is a second younger than the one before it in the files.
        first = max(self._present.state.now, datetime.now(UTC).timestamp())
        for number, (workload, copies) in enumerate(self.new_jobs.items()):
            job, result = name_of_job(workload), made.get(workload)
            if words := applier.refused.get(workload.job.obj) or (
                result and (result.refused or result.error)
            ):
                yield job, words
            elif result and result.spec:
                for _ in range(copies):
                    uid = str(uuid4())
                    metadata: Object = {"name": f"new-{uid}", "namespace": job.namespace, "uid": uid}
                    metadata |= {
                        "labels": {STAND_IN: "restored"},
                        "creationTimestamp": as_time(first + number),
                    }
                    yield (
                        job,
                        {
                            "apiVersion": server.kueue_api,
                            "kind": "Workload",
                            "metadata": metadata,
                            "spec": result.spec,
                        },
                    )
            elif result and not result.silent:
                self.gaps.append(Gap(str(job), "Kueue does not manage it, so it takes no quota."))
            else:
                why = next(iter(workload.gaps), "Kueue made no Workload of it.")
                self.gaps.append(Gap(f"Whether {job} starts", why, blocking=True))


def name_of_job(workload: Workload) -> JobName:
    obj = workload.job.obj
    return JobName(obj.kind.name, obj.namespace, obj.name)


def _replicas(workload: Workload) -> int:
    """How many Workloads it starts with."""
    job = workload.job
    if job.obj.kind.name in ("Deployment", "LeaderWorkerSet"):
        return int(job.obj.get("spec", "replicas", default=1))
    return int(job.obj.get("spec", job.part, "minReplicas", default=1)) if job.serves else 1
