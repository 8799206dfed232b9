"""Undoes a run's changes, deletes its objects wave by wave, and sees each one and its dependants gone."""

import re
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from itertools import groupby

from harness.core.errors import Inconclusive
from harness.core.ownership.ledger import LedgerEntry
from harness.core.support.nested import dig
from harness.core.target.policy import Deadline
from harness.kube.api.client import KubeClient, KubeError
from harness.kube.api.discovery import Kind, Routes
from harness.kube.api.watch import Watch
from harness.kube.case.refusals import CACHE_LAG
from harness.kube.case.undo import put_back
from harness.kube.cleanup.holds import holds_on
from harness.kube.labels import OWNER_LABEL, RUN_LABEL
from harness.kube.objects import Object, label, name_of, uid_of

# The garbage collector gets this long before the harness deletes its own dependants itself.
_COLLECTOR_SECONDS = 3
_CLAIM = "PersistentVolumeClaim"


@contextmanager
def _unless_forbidden() -> Iterator[None]:
    """A user confined to a namespace cannot see volumes, and few may delete what a controller made."""
    try:
        yield
    except KubeError as error:
        if error.status != 403:
            raise


class _StillThere(Inconclusive):
    """Objects of one kind that outlasted the deadline, with the reason for each by its name."""

    def __init__(self, kind: str, reasons: dict[str, str]) -> None:
        super().__init__(next(iter(reasons.values())))
        self.kind, self.reasons = kind, reasons


def unconfirmed(error: Exception) -> str:
    outage = isinstance(error, KubeError) and error.is_outage
    return f"the API server did not answer, so it may still be there ({error})" if outage else str(error)


def _outcomes(entry: LedgerEntry, problem: Exception | None) -> list[tuple[LedgerEntry, str | None]]:
    """A job that has gone leaves its pods, and the user must be told of those."""
    if isinstance(problem, _StillThere) and problem.kind == "Pod":
        return [(replace(entry, kind="Pod", name=name), why) for name, why in problem.reasons.items()]
    return [(entry, (unconfirmed(problem) or repr(problem)) if problem else None)]


def _ended_after_its_deletion(obj: Object) -> bool:
    """The server removes a pod at once that ended before its deletion. This one would wait for the kubelet."""
    in_grace = dig(obj, "metadata", "deletionGracePeriodSeconds")
    return bool(in_grace) and dig(obj, "status", "phase") in ("Succeeded", "Failed")


class Remover:
    """`before_delete` sees each object that is about to go, and raises to keep it."""

    def __init__(
        self, client: KubeClient, routes: Routes, deadline: Deadline, before_delete: Callable[[Object], None]
    ) -> None:
        self._client = client
        self._routes = routes
        self._deadline = deadline
        self._before_delete = before_delete
        self._unreachable: KubeError | None = None
        # By the entry's key: a claim's volume, and the uids by which a queue may know a job and its pods.
        self._volumes: dict[str, str] = {}
        self._uids: dict[str, list[str]] = {}

    def remove(self, entries: Sequence[LedgerEntry]) -> Iterator[tuple[LedgerEntry, str | None]]:
        """Each wave is seen gone before the next is deleted, since a finalizer may need what a later one holds."""
        # First, since a changed object may now point at one of the run's own.
        for change in (entry for entry in entries if entry.undo):
            yield from _outcomes(change, self._problem_in(partial(put_back, self._client, change)))
        made = sorted((entry for entry in entries if not entry.undo), key=self._wave)
        for _, wave in groupby(made, self._wave):
            deletions = [(entry, self._problem_in(partial(self._delete, entry))) for entry in wave]
            end = time.monotonic() + self._deadline.seconds
            for entry, problem in deletions:
                yield from _outcomes(entry, problem or self._problem_in(partial(self._confirm, entry, end)))

    def _declared(self, entry: LedgerEntry) -> Kind | None:
        """The entry's kind, if an operator has said how to remove it."""
        _, root, group, *_ = entry.ref["path"].split("/")
        wanted = (entry.kind, group if root == "apis" else "")
        kinds = (kind for kind in self._routes.declared if kind.wave is not None)
        return next((kind for kind in kinds if (kind.name, kind.group) == wanted), None)

    def _wave(self, entry: LedgerEntry) -> int:
        """A kind that nobody declared goes with the work if it is namespaced, and else with what work uses."""
        kind = self._declared(entry)
        is_parent = bool(kind and kind.parents and entry.name.endswith(kind.parents))
        return (kind.wave or 0) + is_parent if kind else 0 if entry.ref.get("namespace") else 2

    def _problem_in(self, act: Callable[[], None]) -> Exception | None:
        """An outage is sat out once, not once an object. After a 5xx, other kinds may still be served."""
        if self._unreachable:
            return self._unreachable
        try:
            act()
        except Exception as error:
            if isinstance(error, KubeError) and error.is_outage:
                self._client = self._client.impatient()
                self._unreachable = None if error.status else error
            return error
        return None

    def _delete(self, entry: LedgerEntry) -> None:
        found = self._client.get(entry.ref["path"])
        if found is None:
            if entry.kind == _CLAIM:
                self._find_volume_of(entry)
            self._uids[entry.key] = [entry.ref["uid"]] if "uid" in entry.ref else []
            return
        if label(found, RUN_LABEL) != entry.ref["run"]:
            raise Inconclusive("it no longer has this run's label, so it was not touched")
        if volume := entry.kind == _CLAIM and dig(found, "spec", "volumeName"):
            self._volumes[entry.key] = volume
        self._uids[entry.key], kind = [uid_of(found)], self._declared(entry)
        if kind and "Pod" in kind.labels_reach:
            pods = self._routes.path("Pod", entry.ref["namespace"])
            self._uids[entry.key] += map(uid_of, self._client.items(pods, **self._dependants_of(entry)))
        self._before_delete(found | {"kind": entry.kind})
        # Where its dependants are not known, the server keeps the object until they have gone.
        self._send_delete(entry.ref["path"], found, "Background" if kind else "Foreground")

    def _send_delete(self, path: str, obj: Object, policy: str = "Background", **more: int) -> None:
        options = {"propagationPolicy": policy, "preconditions": {"uid": uid_of(obj)}, **more}
        patience = time.monotonic() + _COLLECTOR_SECONDS
        while True:
            try:
                self._client.send("DELETE", path, options)
                return
            except KubeError as error:
                if error.status in (404, 409):  # gone already, or going
                    return
                if time.monotonic() > patience or not any(sign in error.words for sign in CACHE_LAG):
                    raise
            time.sleep(0.05)

    def _dependants_of(self, entry: LedgerEntry) -> dict[str, str]:
        return {"labelSelector": f"{RUN_LABEL}={entry.ref['run']},{OWNER_LABEL}={entry.name}"}

    def _confirm(self, entry: LedgerEntry, end: float) -> None:
        if self._client.get(entry.ref["path"]):
            collection = entry.ref["path"].rpartition("/")[0]
            self._wait_empty(entry.kind, collection, {"fieldSelector": f"metadata.name={entry.name}"}, end)
        if entry.key in self._volumes:
            with _unless_forbidden():
                self._confirm_volume(self._volumes[entry.key], end)
        if (declared := self._declared(entry)) and declared.dependants is not None:
            self._confirm_dependants(entry, declared.dependants, end)
            self._confirm_marked(entry, declared.marks, end)
            self._confirm_namesakes(entry, declared.namesakes, end)
        elif not declared and entry.ref.get("namespace"):
            with _unless_forbidden():  # its case may have deleted it without waiting for its pods
                self._confirm_dependants(entry, ("Pod",), end)

    def _confirm_dependants(self, entry: LedgerEntry, kinds: Sequence[str], end: float) -> None:
        """What it made, down to its pods, and what stood for it in a queue."""
        for kind in filter(self._routes.serves, kinds):
            path = self._routes.path(kind, entry.ref["namespace"])
            # What stands between it and its pods may be out of the role's sight. The pods are not.
            with nullcontext() if kind == kinds[-1] else _unless_forbidden():
                self._wait_empty(kind, path, self._dependants_of(entry), end, dependants=True)
        for record in self._routes.declared:
            if record.uid_label and (uids := self._uids[entry.key]) and self._routes.serves(record.name):
                selector = f"{record.uid_label} in ({','.join(uids)})"
                self._confirm_records(record.name, entry.ref["namespace"], selector, end)

    def _confirm_marked(self, entry: LedgerEntry, marks: Sequence[tuple[str, str]], end: float) -> None:
        """What its operator labels with its name, or with that of a child such as a RayCluster."""
        own = re.compile(rf"{re.escape(entry.name)}(-[a-z0-9]{{5}})?")
        for kind, key in marks:
            path = self._routes.path(kind, entry.ref["namespace"])
            with _unless_forbidden():
                # Only names are read, since the listing has other people's Secrets.
                values = {
                    label(obj, key) or "" for obj in self._client.metadata_of_all(path, labelSelector=key)
                }
                for value in filter(own.fullmatch, values):
                    self._wait_empty(kind, path, {"labelSelector": f"{key}={value}"}, end, dependants=True)

    def _confirm_namesakes(self, entry: LedgerEntry, kinds: Sequence[str], end: float) -> None:
        named = {"fieldSelector": f"metadata.name={entry.name}"}
        for kind in kinds:
            path = self._routes.path(kind, entry.ref["namespace"])
            with _unless_forbidden():
                self._wait_empty(kind, path, named, end, dependants=True)

    def _confirm_records(self, kind: str, namespace: str, selector: str, end: float) -> None:
        """The server's cache names them, since a fresh listing may decode the whole namespace."""
        path = self._routes.path(kind, namespace)
        cached = self._client.send("GET", path, labelSelector=selector, resourceVersion="0")
        for record in cached.get("items") or []:
            selectors = {"labelSelector": selector, "fieldSelector": f"metadata.name={name_of(record)}"}
            self._wait_empty(kind, path, selectors, end, dependants=True)

    def _find_volume_of(self, claim: LedgerEntry) -> None:
        """A volume that has outlived its claim still names it."""
        with _unless_forbidden():
            for volume in self._client.items(self._routes.path("PersistentVolume")):
                if dig(volume, "spec", "claimRef", "name") == claim.name:
                    self._volumes[claim.key] = name_of(volume)

    def _confirm_volume(self, name: str, end: float) -> None:
        """Its provisioner deletes it, never the harness."""
        path = self._routes.path("PersistentVolume")
        if not (volume := self._client.get(f"{path}/{name}")):
            return
        if dig(volume, "spec", "persistentVolumeReclaimPolicy") != "Delete":
            raise Inconclusive(
                f"its PersistentVolume {name} is retained and now Released. Delete that by hand"
            )
        self._wait_empty("PersistentVolume", path, {"fieldSelector": f"metadata.name={name}"}, end)

    def _wait_empty(
        self, kind: str, path: str, selectors: dict[str, str], end: float, *, dependants: bool = False
    ) -> None:
        listing = self._client.send("GET", path, None, **selectors)
        if not listing.get("items"):
            return
        changed = threading.Condition()
        watch = Watch(self._client, changed, path, selectors, listing=listing)
        hastened: set[str] = set()

        def ended() -> list[Object]:
            waiting = (obj for obj in watch.live.values() if uid_of(obj) not in hastened)
            return list(filter(_ended_after_its_deletion, waiting))

        def emptied(by: float) -> bool:
            while True:
                with changed:
                    changed.wait_for(lambda: not watch.live or watch.broken or ended(), by - time.monotonic())
                    if not (pods := ended()):
                        return not watch.live
                for pod in pods:
                    hastened.add(uid_of(pod))
                    with suppress(KubeError):  # a site may forbid it, and the kubelet follows anyway
                        self._send_delete(f"{path}/{name_of(pod)}", pod, gracePeriodSeconds=0)

        try:
            if dependants and not emptied(min(time.monotonic() + _COLLECTOR_SECONDS, end)):
                for obj in list(watch.live.values()):
                    with _unless_forbidden():
                        self._send_delete(f"{path}/{name_of(obj)}", obj)
            if not emptied(end):
                watch.refresh()
            if stuck := list(watch.live.values()):
                raise _StillThere(kind, {name_of(obj): self._why_there(kind, obj) for obj in stuck})
        finally:
            watch.close()

    def _why_there(self, kind: str, obj: Object) -> str:
        still = f"{kind} {name_of(obj)} is still there after {self._deadline}"
        holds = "; ".join(holds_on(self._client, self._routes, kind, obj))
        return f"{holds}, so {still}" if holds else still
