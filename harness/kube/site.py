"""A run's place in a cluster: how its objects are named, marked, rendered and created."""

import json
import time
from dataclasses import replace
from typing import Any

from harness.core.errors import Failure
from harness.core.ledger import Thing
from harness.core.nested import merged
from harness.core.run import Run
from harness.kube.client import KubeClient, KubeError
from harness.kube.facts import Facts
from harness.kube.kinds import CASE_LABEL, DEPENDANTS, EXPIRES_LABEL, KINDS, RUN_LABEL, Routes
from harness.kube.objects import Object, label, name_of, uid_of
from harness.kube.observer import Unanswered
from harness.kube.rehearsal import unknown
from harness.kube.render import render

# Admission reads from caches, which learn of what was just created a moment later.
_CACHE_LAG = ("must be created before", "not found", "no PriorityClass with name")
_CACHE_LAG_SECONDS = 1.5


class Rejected(Failure):
    """The server would not take a manifest. `observed` holds its words."""


def wire_form(manifest: Object) -> bytes:
    return json.dumps(manifest).encode()


def thing_for(client: KubeClient, path: str, manifest: Object, holder: str = "") -> Thing:
    ref = {
        "path": path,
        "namespace": manifest["metadata"].get("namespace"),
        "run": label(manifest, RUN_LABEL),
    }
    return Thing("cluster", client.access.server, manifest["kind"], name_of(manifest), ref, holder)


class Site:
    """With a `rehearsal` list, what would be created is put there instead."""

    def __init__(
        self, client: KubeClient, run: Run, holder: str = "", rehearsal: list[Object] | None = None
    ) -> None:
        assert run.target.cluster
        self.client = client
        self.run = run
        self.settings = run.target.cluster
        self.facts = Facts(**run.facts.get("cluster", {}))
        self.routes = Routes(self.facts.served)
        self.run_name = f"mlc-{run.id}"
        self.namespace = self.settings.namespace or self.run_name
        self.rehearsal = rehearsal
        self.holder = holder
        self.last_sent: bytes = b"" if rehearsal is None else unknown()
        self.lifetime = run.target.deadline("expiry").seconds
        self.labels = {
            "app.kubernetes.io/managed-by": "mlconform",
            RUN_LABEL: run.id,
            EXPIRES_LABEL: str(int(client.server_time() + self.lifetime)),
            **({CASE_LABEL: holder} if holder else {}),
        }

    def path(self, kind: str, name: str | None = None) -> str:
        return self.routes.path(kind, self.namespace, name)

    def render(
        self, template: str, name: str, /, extra_labels: dict[str, str] | None = None, **values: Any
    ) -> Object:
        """The manifest as it will be sent: rendered, under the target's patch for its kind."""
        labels = {**(extra_labels or {}), **self.labels}
        common = {"name": name, "namespace": self.namespace, "labels": labels, "api": self.routes.api_version}
        manifest = render(template, self.run.target.extensions, **common, **values)
        patched = merged(manifest, self.settings.patches.get(manifest["kind"], {}))
        # No patch or template can take away what teardown finds the object by.
        namespace = {"namespace": self.namespace} if "namespace" in manifest["metadata"] else {}
        marked: Object = merged(patched, {"metadata": {"name": name, "labels": self.labels, **namespace}})
        return marked

    def collection_of(self, manifest: Object) -> str:
        if manifest["kind"] in KINDS and manifest["apiVersion"] == self.routes.api_version(manifest["kind"]):
            return self.path(manifest["kind"])
        root = f"/{'apis' if '/' in manifest['apiVersion'] else 'api'}/{manifest['apiVersion']}"
        for served in self.client.send("GET", root)["resources"]:
            if served["kind"] == manifest["kind"] and "/" not in served["name"]:
                return f"{root}{f'/namespaces/{self.namespace}' if served['namespaced'] else ''}/{served['name']}"
        raise Rejected(f"The server has no {manifest['kind']} in {manifest['apiVersion']}.")

    def create(self, manifest: Object, *, patient: bool = True) -> Object:
        """`patient` allows for admission not yet knowing of something that this run has just made."""
        if self.rehearsal is not None:
            self.rehearsal.append(manifest)
            rehearsed: Object = merged(manifest, {"metadata": {"uid": name_of(manifest)}})
            return rehearsed
        collection = self.collection_of(manifest)
        path = f"{collection}/{name_of(manifest)}"
        thing = self.run.ledger.add(thing_for(self.client, path, manifest, self.holder))
        try:
            made = self._post(collection, manifest, patient)
        except KubeError as error:
            # A retry after a lost reply meets the object that the first try made.
            made = (self.client.get(path) if error.status == 409 else None) or {}
            if label(made, RUN_LABEL) != self.run.id:
                raise
        if manifest["kind"] in DEPENDANTS:  # once it is gone, only its uid leads to its Workload
            self.run.ledger.add(replace(thing, ref=thing.ref | {"uid": uid_of(made)}))
        return made

    def dry_run(self, manifest: Object, *, patient: bool = False) -> Object:
        return self._post(self.collection_of(manifest), manifest, patient, dryRun="All")

    def _post(self, collection: str, manifest: Object, patient: bool, **query: str) -> Object:
        patience = time.monotonic() + _CACHE_LAG_SECONDS * self.run.target.timeouts.scale * patient
        self.last_sent = wire_form(manifest)
        while True:
            try:
                return self.client.send("POST", collection, self.last_sent, fieldValidation="Strict", **query)
            except KubeError as error:
                if time.monotonic() > patience or not any(sign in error.words for sign in _CACHE_LAG):
                    raise refusal(manifest, error) from None
            time.sleep(0.05)


def refusal(manifest: Object, error: KubeError) -> Exception:
    """A lack of rights is the harness's problem. A refusal by validation or admission is a finding."""
    what = f"{manifest['kind']} {name_of(manifest)}"
    if error.dead_webhook:
        return Unanswered(
            f"{what} met a dead webhook: {error.words}", expected="it is accepted", observed=error.words
        )
    unauthorized = error.status == 403 and (
        "cannot create" in error.words or "is forbidden" not in error.words
    )
    if error.status in (400, 403, 422) and (not unauthorized or "denied" in error.words):
        return Rejected(
            f"The server rejected {what}: {error.words}", expected="it is accepted", observed=error.words
        )
    return error
