"""What a whole run shares in a cluster: a namespace, a Lease, a priority class and a pull secret."""

import json
import threading
from base64 import b64decode
from contextlib import suppress
from datetime import UTC, datetime

from harness.core.errors import Inconclusive
from harness.core.nested import dig
from harness.core.secrets import protect
from harness.kube.objects import Object
from harness.kube.site import Site


def _timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def lease_is_live(lease: Object, server_time: float) -> bool:
    renewed = datetime.fromisoformat(
        dig(lease, "spec", "renewTime") or lease["metadata"]["creationTimestamp"]
    )
    return bool(renewed.timestamp() + dig(lease, "spec", "leaseDurationSeconds", default=0) > server_time)


class Sandbox:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._closed = threading.Event()
        self._lease_seconds = max(1, round(site.run.target.deadline("cluster.lease").seconds))

    def create(self) -> None:
        site, settings = self._site, self._site.settings
        if not settings.namespace:
            site.create(site.render("namespace", site.namespace, extra_labels=settings.namespace_labels))
        now = _timestamp(site.client.server_time())
        site.create(site.render("lease", site.run_name, seconds=self._lease_seconds, now=now))
        if not settings.priority_class:
            site.create(site.render("priority-class", site.run_name))
        if settings.pull_secret_namespace:
            self._copy_pull_secret(settings.pull_secret_namespace, settings.pull_secret or "")

    def keep_alive(self) -> None:
        threading.Thread(target=self._renew, daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def _renew(self) -> None:
        site = self._site
        while not self._closed.wait(self._lease_seconds / 4):
            with suppress(Inconclusive):  # the next round tries again
                patch = {"spec": {"renewTime": _timestamp(site.client.server_time())}}
                site.client.send("PATCH", site.path("Lease", site.run_name), patch)

    def _copy_pull_secret(self, namespace: str, name: str) -> None:
        site = self._site
        source = site.client.send("GET", site.routes.path("Secret", namespace, name))
        for encoded in source["data"].values():
            decoded = protect(b64decode(protect(encoded)).decode(errors="replace"))
            with suppress(ValueError, AttributeError):
                for login in json.loads(decoded).get("auths", {}).values():
                    for key in {"auth", "password", "identitytoken"} & login.keys():
                        protect(login[key])
        site.create(site.render("pull-secret", site.run_name, type=source["type"], data=source["data"]))
