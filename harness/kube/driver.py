"""The cluster's driver: probes, the run's sandbox, removal, and finding what dead runs left."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from harness.core.capabilities import unknown
from harness.core.catalog import CaseSpec, needs_of
from harness.core.driver import Driver, Findings, Found
from harness.core.errors import Failure, Inconclusive
from harness.core.ledger import Thing
from harness.core.names import Owner, is_run_id
from harness.core.nested import dig
from harness.core.run import Run
from harness.core.target import Target
from harness.kube import discovery
from harness.kube.client import KubeClient, KubeError
from harness.kube.kinds import EXPIRES_LABEL, KINDS, RUN_LABEL, Routes
from harness.kube.objects import Object, label, name_of
from harness.kube.permissions import Right, denied
from harness.kube.probes import Prober
from harness.kube.removal import Remover
from harness.kube.sandbox import Sandbox, lease_is_live
from harness.kube.site import Site, thing_for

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
        self._sandbox: Sandbox | None = None
        self._creates = False

    def scopes(self) -> set[str]:
        return {self.client.access.server}

    def probe(self, cases: Sequence[CaseSpec]) -> Findings:
        self._creates = any(case.creates for case in cases)
        client, patience = self.client, self.client.outage
        client.outage = min(patience, _PROBE_OUTAGE_SECONDS * self.target.timeouts.scale)
        try:
            found = Prober(client, self.target).probe(cases)
        except Inconclusive as error:
            found = Findings([unknown(need, str(error)) for need in needs_of(cases, self.name)])
        finally:
            client.outage = patience
        access = client.access
        found.identity = {
            "cluster": access.server,
            "context": access.context,
            "route": access.route,
        } | found.identity
        return found

    def begin(self, run: Run) -> None:
        if not self._creates:
            return
        self._sandbox = Sandbox(Site(self.client, run))
        try:
            self._sandbox.create()
        except (Failure, Inconclusive) as error:
            run.facts[self.name]["sandbox_error"] = str(error)  # the other drivers' cases can still run
        self._sandbox.keep_alive()

    def end(self) -> None:
        if self._sandbox:
            self._sandbox.close()

    def preview(self, case: CaseSpec, run: Run, *, server: bool) -> str:
        from harness.kube.preview import preview

        return preview(self.client, case, run, server=server)

    @cached_property
    def _routes(self) -> Routes:
        return Routes(discovery.choose_versions(discovery.discover(self.client), self.settings))

    def remove(self, thing: Thing) -> None:
        for _, problem in self.remove_all([thing]):
            if problem:
                raise Inconclusive(problem)

    def remove_all(self, things: Sequence[Thing]) -> Iterator[tuple[Thing, str | None]]:
        try:
            remover = Remover(
                self.client, self._routes, self.target.deadline("cluster.delete"), self._clear_folder
            )
        except Inconclusive as error:
            return ((thing, str(error)) for thing in things)
        return remover.remove(things)

    def _clear_folder(self, obj: Object) -> None:
        if obj["kind"] == "ConfigMap" and dig(obj, "data", "claim"):
            from harness.kube.folders import clear_folder

            facts = {"openshift": "security.openshift.io" in discovery.discover(self.client)}
            clear_folder(self.client, self.target, {self.name: facts}, obj)

    def find(self) -> list[Found]:
        found = []
        for kind, known in KINDS.items():
            if known.wave is not None and self._routes.serves(kind):
                found += [self._found(kind, obj) for obj in self._ours(kind)]
        return found

    def now(self) -> float:
        return self.client.server_time()

    def _ours(self, kind: str) -> list[Object]:
        namespace = self.settings.namespace
        try:
            listed = list(self.client.items(self._routes.path(kind, namespace), labelSelector=RUN_LABEL))
        except KubeError as error:
            # A user who may not create a kind cannot have left one.
            if error.status == 403 and not self._may_create(kind):
                return []
            raise
        return [
            obj
            for obj in listed
            if is_run_id(run := label(obj, RUN_LABEL))
            and name_of(obj).startswith(f"mlc-{run}")
            and label(obj, EXPIRES_LABEL).isdigit()
            # What a controller made goes with its owner.
            and not any(
                owner.get("controller") for owner in dig(obj, "metadata", "ownerReferences", default=[])
            )
        ]

    def _may_create(self, kind: str) -> bool:
        known = KINDS[kind]
        namespace = self.settings.namespace if known.namespaced else None
        return not denied(self.client, {Right(known.group, known.plural, "create", namespace)})

    def _found(self, kind: str, obj: Object) -> Found:
        path = self._routes.path(kind, obj["metadata"].get("namespace"), name_of(obj))
        owner = Owner(label(obj, RUN_LABEL), int(label(obj, EXPIRES_LABEL)))
        alive = lease_is_live(obj, self.now()) if kind == "Lease" else None
        return Found(thing_for(self.client, path, obj | {"kind": kind}), owner, alive)
