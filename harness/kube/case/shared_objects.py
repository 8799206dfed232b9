"""What a whole run shares in a cluster: a namespace, a Lease, a priority class and a pull secret."""

import json
import threading
from base64 import b64decode
from contextlib import suppress
from datetime import UTC, datetime

from harness.core.errors import Failure, Inconclusive
from harness.core.secrets import protect
from harness.core.support.nested import dig
from harness.kube.case.run_scope import RunScope
from harness.kube.objects import Object


def _timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def _lease_seconds(scope: RunScope) -> int:
    return max(1, round(scope.run.target.deadline("cluster.lease").seconds))


def lease_is_live(lease: Object, server_time: float) -> bool:
    renewed = dig(lease, "spec", "renewTime") or lease["metadata"]["creationTimestamp"]
    seconds: int = dig(lease, "spec", "leaseDurationSeconds", default=0)
    return datetime.fromisoformat(renewed).timestamp() + seconds > server_time


def ensure_shared_objects(scope: RunScope) -> None:
    try:
        scope.once_a_run("shared-objects", _create)
    except (Failure, Inconclusive) as error:
        raise Inconclusive(f"The run could not prepare its place in the cluster: {error}") from None


def keep_lease_alive(scope: RunScope, stopped: threading.Event) -> None:
    def renew() -> None:
        while not stopped.wait(_lease_seconds(scope) / 4):
            with suppress(Inconclusive):  # the next round tries again
                if any(entry.kind == "Lease" for entry in scope.run.ledger.outstanding("")):
                    patch = {"spec": {"renewTime": _timestamp(scope.client.server_time())}}
                    scope.client.send("PATCH", scope.path("Lease", scope.run_name), patch)

    threading.Thread(target=renew, daemon=True).start()


def _create(scope: RunScope) -> None:
    settings = scope.settings
    if not settings.namespace:
        scope.create(scope.render("namespace", scope.namespace, extra_labels=settings.namespace_labels))
    now = _timestamp(scope.client.server_time())
    scope.create(scope.render("lease", scope.run_name, seconds=_lease_seconds(scope), now=now))
    if not settings.priority_class:
        scope.create(scope.render("priority-class", scope.run_name))
    if settings.pull_secret_namespace:
        _copy_pull_secret(scope, settings.pull_secret_namespace, settings.pull_secret or "")


def _copy_pull_secret(scope: RunScope, namespace: str, name: str) -> None:
    source = scope.client.send("GET", scope.routes.path("Secret", namespace, name))
    for encoded in source["data"].values():
        decoded = protect(b64decode(protect(encoded)).decode(errors="replace"))
        with suppress(ValueError, AttributeError):
            for login in json.loads(decoded).get("auths", {}).values():
                for key in {"auth", "password", "identitytoken"} & login.keys():
                    protect(login[key])
    scope.create(scope.render("pull-secret", scope.run_name, type=source["type"], data=source["data"]))
