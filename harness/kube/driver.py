"""The cluster's driver: probes, what a run shares, removal, and finding what dead runs left."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from harness.core.capabilities import unknown
from harness.core.cases.catalog import CaseSpec, needs_of
from harness.core.driver import Driver, Findings, Found
from harness.core.errors import Inconclusive
from harness.core.ownership.ledger import LedgerEntry
from harness.core.run import Run
from harness.core.target import Target
from harness.kube.api.client import KubeClient
from harness.kube.api.discovery import Routes
from harness.kube.case.run_scope import RunScope
from harness.kube.case.shared_objects import ensure_shared_objects, keep_lease_alive
from harness.kube.cleanup import bucket_folders
from harness.kube.cleanup.folders import clear_folder
from harness.kube.cleanup.removal import Remover, unconfirmed
from harness.kube.cleanup.strays import find_strays
from harness.kube.labels import CORDON
from harness.kube.objects import Object, folder_places, name_of
from harness.kube.operator import inspection_of, routes_for
from harness.kube.preflight.findings import findings_of
from harness.kube.preview import preview

# A server that is down at the start is reported promptly; one that goes down mid-run is waited for.
_PROBE_OUTAGE_SECONDS = 3


class ClusterDriver(Driver):
    name = "cluster"

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        assert target.cluster
        self.settings = target.cluster
        context = None if self.settings.in_cluster else self.settings.context
        deadlines = (target.deadline(key).seconds for key in ("request", "cluster.outage"))
        self.client = KubeClient(self.settings.kubeconfig, context, *deadlines)
        self._ended = threading.Event()
        self._creates = False

    def scopes(self) -> set[str]:
        return {self.client.access.server, *bucket_folders.bucket_scopes(self.target)}

    def probe(self, cases: Sequence[CaseSpec]) -> Findings:
        self._creates = any(case.creates for case in cases)
        client, patience = self.client, self.client.outage
        client.outage = min(patience, _PROBE_OUTAGE_SECONDS * self.target.timeouts.scale)
        try:
            found = findings_of(inspection_of(client, self.target), cases)
        except Inconclusive as error:
            found = Findings([unknown(need, str(error)) for need in needs_of(cases, self.name)])
        finally:
            client.outage = patience
        access = client.access
        identity = {"cluster": access.server, "context": access.context, "route": access.route}
        return replace(found, identity=identity | found.identity)

    def begin(self, run: Run) -> None:
        scope = RunScope(self.client, run)
        if self._creates and not scope.facts.unsafe:
            with suppress(Inconclusive):  # each case reports it, and the other drivers' cases can still run
                ensure_shared_objects(scope)
        keep_lease_alive(scope, self._ended)

    def end(self) -> None:
        self._ended.set()

    def preview(self, case: CaseSpec, run: Run, *, server: bool) -> str:
        return preview(self.client, case, run, server=server)

    @cached_property
    def routes(self) -> Routes:
        return routes_for(self.settings, self.client)

    def remove(self, entry: LedgerEntry) -> None:
        if entry.kind == bucket_folders.BUCKET_FOLDER:
            bucket_folders.clear_bucket_folder(self.target, entry.name, entry.ref["folder"])
        elif entry.kind == CORDON:
            from harness.kube.recovery.nodes import put_back  # few runs need it

            put_back(self.client, self.target, entry)
        elif problems := [problem for _, problem in self._remove_objects([entry]) if problem]:
            raise Inconclusive(problems[0])

    def remove_all(self, entries: Sequence[LedgerEntry]) -> Iterator[tuple[LedgerEntry, str | None]]:
        """A node comes back first, since no pod goes from a dead one. Folders in a bucket go last, when no pod
        can write to them.
        """
        nodes = [entry for entry in entries if entry.kind == CORDON]
        folders = [entry for entry in entries if entry.kind == bucket_folders.BUCKET_FOLDER]
        yield from super().remove_all(nodes)
        yield from self._remove_objects([entry for entry in entries if entry not in folders + nodes])
        yield from super().remove_all(folders)

    def _remove_objects(self, entries: Sequence[LedgerEntry]) -> Iterable[tuple[LedgerEntry, str | None]]:
        try:
            remover = Remover(
                self.client, self.routes, self.target.deadline("cluster.delete"), self._clear_folder
            )
        except Inconclusive as error:  # discovery failed
            return [(entry, unconfirmed(error)) for entry in entries]
        return remover.remove(entries)

    def _clear_folder(self, obj: Object) -> None:
        places = folder_places(obj)
        if "claim" in places:
            clear_folder(self.client, self.target, self.routes, obj, self.remove)
        if "bucket" in places:
            bucket_folders.clear_bucket_folder(self.target, name_of(obj), obj["data"]["bucket"])

    def find(self) -> Iterator[Found]:
        try:
            if self.target.sets("cluster.recovery.nodes"):
                from harness.kube.recovery.nodes import find_cordoned

                yield from find_cordoned(self.client)
            yield from find_strays(self.client, self.routes, self.settings.namespace)
        finally:  # a kind that cannot be listed hides no folder
            yield from bucket_folders.find_bucket_folders(self.target)

    def now(self) -> float:
        return self.client.server_time()
