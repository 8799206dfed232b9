"""Applies the objects that are not work, in an order in which each finds what it names."""

import time
from collections.abc import Iterable, Sequence
from contextlib import suppress

from harness.core.support.nested import dig
from harness.kube.inventory.objects import KubeObject
from harness.kube.objects import Object, condition
from harness.kube.operators.kueue.names import GROUP
from harness.kube.state.times import as_time
from harness.queues.model import kinds
from harness.queues.plane.manifests import as_written
from harness.queues.plane.server import Refused, Server

# Kueue reads these as it starts, so it never judges without them.
SURROUNDINGS = (
    ("Namespace",),
    ("PriorityClass", "RuntimeClass", "LimitRange", "DeviceClass", "ResourceClaimTemplate", "ResourceSlice"),
)
QUEUES = (
    ("Topology", "AdmissionCheck", "WorkloadPriorityClass", "TrainingRuntime", "ClusterTrainingRuntime"),
    ("ResourceFlavor", "Cohort"),
    ("ClusterQueue",),
    ("LocalQueue",),
)
# How long Kueue's caches may take to learn of what was applied.
LAG_SECONDS = 3


def of_kinds(objects: Iterable[KubeObject], steps: Sequence[Sequence[str]]) -> list[list[KubeObject]]:
    every = [
        obj for obj in objects if not (obj.kind.name == "PriorityClass" and obj.name.startswith("system-"))
    ]
    return [[obj for obj in every if obj.kind.name in names] for names in steps]


def api_version_of(obj: KubeObject, kueue_api: str) -> str:
    """A version of Kueue's API that is older or newer than any that judges is read as the release's own."""
    is_foreign = obj.kind.group == GROUP and obj.version not in kinds.VERSIONS
    return f"{GROUP}/{kueue_api}" if is_foreign else str(obj.body["apiVersion"])


class Applier:
    """`refused` has the server's words. `absent` holds what is not there, not even without an unknown field."""

    def __init__(self, server: Server) -> None:
        self.refused: dict[KubeObject, str] = {}
        self.absent: set[KubeObject] = set()
        self.taken: set[KubeObject] = set()
        self.last_applied = time.monotonic()
        self._server = server

    def manifest_of(self, obj: KubeObject) -> Object:
        body = as_written(obj)
        body["apiVersion"] = api_version_of(obj, self._server.programs.kueue_api)
        if obj.kind == kinds.COHORT and obj.version == "v1alpha1" and dig(body, "spec", "parent"):
            body["spec"]["parentName"] = body["spec"].pop("parent")
        return body

    def send(self, obj: KubeObject, body: Object, method: str = "POST", **query: str) -> Object | None:
        """Strictly, as kubectl does. One that is refused only for an unknown field goes in without it."""
        server = self._server
        for validation in ("Ignore",) if obj.is_stored else ("Strict", "Ignore"):
            try:
                if method == "POST":
                    reply = server.create(body, fieldValidation=validation, **query)
                else:
                    reply = server.send(
                        method, server.path_to(body), body, fieldValidation=validation, **query
                    )
            except Refused as refusal:
                self.refused.setdefault(obj, str(refusal))
                if "strict decoding error" not in str(refusal):
                    break
            else:
                self.taken.add(obj)
                self.absent.discard(obj)
                return reply
        self.absent.add(obj)
        return None

    def make_namespaces(self, names: Iterable[str], labels: Object | None = None) -> None:
        """Those that are only named."""

        def make(name: str) -> None:
            # If it cannot be a name, each object in it is refused.
            with suppress(Refused):
                body = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}}
                if not self._server.client.get(self._server.path_to(body)):
                    self._server.create(body)

        self._server.each(make, set(names) - {""})

    def apply(self, steps: Iterable[Sequence[KubeObject]]) -> None:
        for objects in steps:
            self._server.each(self._create, objects, "Applying")
        self.last_applied = time.monotonic()

    def _create(self, obj: KubeObject) -> None:
        server, body = self._server, self.manifest_of(obj)
        if not server.serves(body):
            self.absent.add(obj)
            if obj.kind.group == GROUP:
                self.refused[obj] = f'no matches for kind "{obj.kind.name}" in version "{body["apiVersion"]}"'
        elif obj.kind.name == "Namespace" and obj.name and server.client.get(server.path_to(body)):
            self.send(obj, body, "PUT")
        elif self.send(obj, body) and obj.kind.name == "AdmissionCheck":
            self.activate(body)

    def activate(self, check: Object) -> None:
        """As its controller would. That is not here, since it buys nodes or reaches other clusters."""
        now = as_time(time.time())
        active = {
            "type": "Active",
            "status": "True",
            "reason": "Active",
            "message": "",
            "lastTransitionTime": now,
        }
        self._server.send(
            "PATCH", f"{self._server.path_to(check)}/status", {"status": {"conditions": [active]}}
        )


def wait_for_queues(server: Server, inactive: Iterable[str] = ()) -> dict[str, str]:
    """Returns once Kueue has taken up every queue, with its words on each ClusterQueue that is not active.

    One that is not known to be `inactive` may only be waiting for Kueue to learn of its flavors.
    """
    queues, locals_ = (server.watch(server.collection(kind)) for kind in ("ClusterQueue", "LocalQueue"))

    def refusals() -> dict[str, str]:
        said = {one["metadata"]["name"]: condition(one, "Active", "False") for one in queues.live.values()}
        return {name: one["message"] for name, one in said.items() if one}

    def silent() -> list[Object]:
        every = (*queues.live.values(), *locals_.live.values())
        return [one for one in every if not dig(one, "status", "conditions")]

    server.wait("Kueue to take up each queue", silent)
    expected = set(inactive)
    server.has_settled(lambda: refusals().keys() - expected, LAG_SECONDS)
    queues.close()
    locals_.close()
    with server.changed:
        return refusals()
