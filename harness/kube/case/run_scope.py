"""A run's place in a cluster: how its objects are named, marked, rendered and created."""

import json
import time
from collections.abc import Callable
from copy import deepcopy
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from filelock import FileLock

from harness.core.errors import Failure, Inconclusive
from harness.core.ownership.ledger import Ledger, LedgerEntry
from harness.core.run import Run
from harness.core.secrets import redact
from harness.core.support.nested import merged
from harness.core.user_values import conceal_values
from harness.kube.api.client import KubeClient, KubeError
from harness.kube.api.discovery import Kind, UnknownKind
from harness.kube.case.refusals import CACHE_LAG, Rejected, refusal
from harness.kube.case.render import render
from harness.kube.facts import Facts
from harness.kube.inspection import Inspection
from harness.kube.labels import CASE_LABEL, EXPIRES_LABEL, RUN_LABEL
from harness.kube.objects import Object, label, name_of, uid_of
from harness.kube.operator import Offer, routes_for

_CACHE_LAG_SECONDS = 1.5
# Returns each manifest as it may be created, and changes nothing on a second call.
MANIFEST_GUARD: Offer[Callable[["RunScope", Object], Object]] = Offer()


def entry_for(client: KubeClient, path: str, manifest: Object, case_tag: str = "") -> LedgerEntry:
    namespace = manifest["metadata"].get("namespace")
    ref = {"path": path, "namespace": namespace, "run": label(manifest, RUN_LABEL)}
    return LedgerEntry("cluster", client.access.server, manifest["kind"], name_of(manifest), ref, case_tag)


class RunScope:
    """With no `case_tag`, what it creates is the whole run's, and outlives each case."""

    def __init__(self, client: KubeClient, run: Run, case_tag: str = "") -> None:
        assert run.target.cluster
        self.client = client
        self.run = run
        self.settings = run.target.cluster
        self.facts = Facts(**deepcopy(run.facts.get("cluster", {})))
        self.routes = routes_for(self.settings, client, self.facts.served)
        self.run_name = f"mlc-{run.id}"
        self.namespace = self.settings.namespace or self.run_name
        self.case_tag = case_tag
        self.may_add_nodes = self.settings.autoscaled  # whether an autoscaler may buy one for its pods
        self.sent_at: dict[str, float] = {}  # by name, in monotonic time
        self._only_dry_run: set[str] = set()
        self.lifetime = run.target.deadline("expiry").seconds
        self.labels = {
            "app.kubernetes.io/managed-by": "mlconform",
            RUN_LABEL: run.id,
            EXPIRES_LABEL: str(int(client.server_time() + self.lifetime)),
            **({CASE_LABEL: case_tag} if case_tag else {}),
        }

    def path(self, kind: str | Kind, name: str | None = None) -> str:
        """The API path of a kind, in the run's namespace if it has one, or with `name` that of one object."""
        return self.routes.path(kind, self.namespace, name)

    def render(
        self, template: str, name: str, /, extra_labels: dict[str, str] | None = None, **values: Any
    ) -> Object:
        """The manifest that `manifests/<template>.yaml.j2` gives for an object of this name, with the run's
        labels and the target's patch for its kind. Nothing is created.
        """
        labels = {**(extra_labels or {}), **self.labels}
        common = {"name": name, "namespace": self.namespace, "labels": labels, "api": self.routes.api_version}
        manifest = render(template, self.run.target.extensions, **common, **values)
        patched = merged(manifest, self._patch_for(manifest))
        # No patch or template can take away what teardown finds the object by.
        namespace = {"namespace": self.namespace} if "namespace" in manifest["metadata"] else {}
        marked: Object = merged(patched, {"metadata": {"name": name, "labels": self.labels, **namespace}})
        conceal_values(marked)  # what a patch or a template of the user's added
        return self._guarded(marked)

    def kind_of(self, manifest: Object) -> Kind:
        try:
            return self.routes.kind_of(manifest)
        except UnknownKind as error:
            raise Rejected(str(error), expected="it is accepted", observed=str(error)) from None

    def create(self, manifest: Object, *, patient: bool = True) -> Object:
        manifest = self._guarded(manifest)  # it may have been changed since it was rendered
        kind = self.kind_of(manifest)
        collection = self.path(kind)
        path = f"{collection}/{name_of(manifest)}"
        entry = entry_for(self.client, path, manifest, self.case_tag)
        self.run.ledger.add(entry)
        self._only_dry_run.discard(path)
        try:
            made = self._post(collection, manifest, patient)
        except KubeError as error:
            # A retry after a lost reply meets the object that the first try made.
            made = (self.client.get(path) if error.status == 409 else None) or {}
            if label(made, RUN_LABEL) != self.run.id:
                raise
        if kind.dependants is not None:
            # Once it is gone, only its uid leads to what stood for it in a queue.
            self.run.ledger.add(replace(entry, ref=entry.ref | {"uid": uid_of(made)}))
        return made

    def dry_run(self, manifest: Object, *, patient: bool = False) -> Object:
        """What the server would store for a manifest. A refusal raises `Failure`, with the server's words.

        `patient` allows for admission not yet knowing of something that this run has just made.
        """
        collection = self.path(self.kind_of(manifest))
        path = f"{collection}/{name_of(manifest)}"
        try:
            answer = self._post(collection, manifest, patient, dryRun="All")
        except KubeError as error:
            if error.status != 409 or path not in self._only_dry_run:
                raise
            self.run.ledger.add(entry_for(self.client, path, manifest, self.case_tag))
            message = f"A dry run stored {manifest['kind']} {name_of(manifest)}"
            raise Failure(message, expected="it stores nothing", observed=error.words) from None
        self._only_dry_run.add(path)
        return answer

    def once_a_run(self, key: str, make: Callable[["RunScope"], object]) -> None:
        # Whichever process comes first makes what all cases share. If that fails, it fails for each.
        outcome = self.run.ledger.folder / f"{key}.made"
        with FileLock(outcome.with_suffix(".lock")):
            if not outcome.exists():
                try:
                    make(RunScope(self.client, self.run))
                    outcome.write_text("[]")
                except (Failure, Inconclusive) as error:
                    outcome.write_text(json.dumps([getattr(error, "code", None), redact(str(error))]))
            if problem := json.loads(outcome.read_text()):
                code, message = problem
                raise Inconclusive(message, code=code) if code else Failure(message)

    def _guarded(self, manifest: Object) -> Object:
        """With what operators add to keep its pods from doing harm. No template or patch can take that away."""
        for guard in MANIFEST_GUARD.given():
            manifest = guard(self, manifest)
        return manifest

    def _patch_for(self, manifest: Object) -> Object:
        """A bare name means the kind that the harness knows by it, and not another group's namesake."""
        name, group = manifest["kind"], str(manifest.get("apiVersion")).rpartition("/")[0]
        namesake = self.routes.declares(name) and self.routes.kind(name).group != group
        patches = self.settings.patches
        return patches.get(f"{name}.{group}") or ({} if namesake else patches.get(name, {}))

    def _post(self, collection: str, manifest: Object, patient: bool, **query: str) -> Object:
        patience = time.monotonic() + _CACHE_LAG_SECONDS * self.run.target.timeouts.scale * patient
        client = self.client.guarded_by(None)  # `create` has written the ledger itself
        while True:
            try:
                self.sent_at[name_of(manifest)] = time.monotonic()
                stored = client.send("POST", collection, manifest, fieldValidation="Strict", **query)
                conceal_values(stored)  # what admission added
                return stored
            except KubeError as error:
                if time.monotonic() > patience or not any(sign in error.words for sign in CACHE_LAG):
                    raise refusal(manifest, error) from None
            time.sleep(0.02)


def dry_run_scope(inspection: Inspection) -> RunScope:
    """For a probe that learns from a dry run. The run's own namespace does not exist yet."""
    facts = {"cluster": asdict(inspection.facts)}
    scope = RunScope(
        inspection.client, Run("dryrun", inspection.target, Ledger("dryrun"), Path(), facts=facts)
    )
    scope.namespace = inspection.settings.namespace or "default"
    return scope
