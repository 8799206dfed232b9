"""Every write of a case passes here, so that nothing is made or changed that teardown does not know of."""

import re
from collections.abc import Callable
from dataclasses import replace

from harness.core.errors import Inconclusive
from harness.core.ownership.ledger import LedgerEntry
from harness.core.support.nested import dig, merged
from harness.kube.api.client import KubeClient, KubeError
from harness.kube.case.run_scope import RunScope, entry_for
from harness.kube.case.undo import TRIES, fields_of, undo_of, without
from harness.kube.labels import RUN_LABEL
from harness.kube.objects import Object, label, name_of, uid_of

Send = Callable[[Object], Object]
_PATH = re.compile(
    r"(?P<collection>/(api|apis/(?P<group>[^/]+))/[^/]+(/namespaces/[^/]+(?=/(?!status$|finalize$)))?"
    r"/(?P<plural>[^/]+))(/(?P<name>[^/]+)(/(?P<subresource>.+))?)?"
)
# What is sent to these is a question, and is not stored.
_REVIEW_GROUPS = ("authorization.k8s.io", "authentication.k8s.io")


def _refusal(method: str, path: str, why: str) -> Inconclusive:
    message = f"{method} {path} was not sent, since teardown could not undo it: {why}."
    return Inconclusive(message, code="unsafe")


class CaseWrites:
    def __init__(self, client: KubeClient, scope: RunScope) -> None:
        self._client = client
        self._scope = scope
        self._changes: dict[str, LedgerEntry] = {}  # by path

    def __call__(self, method: str, path: str, body: Object, send: Send) -> Object:
        address = _PATH.fullmatch(path)
        if not address or re.search(r"[?%]|/\.\.?(/|$)", path):
            raise _refusal(method, path, "that is not the plain path of an object")
        if self._scope.run_name in path or address["group"] in _REVIEW_GROUPS:
            return send(body)
        if not address["name"]:
            if method != "POST":
                raise _refusal(method, path, "it could reach objects that this run did not create")
            return self._create(path, body, send)
        if self._is_ours(f"{address['collection']}/{address['name']}"):
            return send(body)
        if method not in ("PATCH", "PUT") or address["subresource"] not in (None, "status", "scale"):
            raise _refusal(method, path, "this run did not create that object")
        if address["plural"] == "secrets" and not address["group"]:
            raise _refusal(method, path, "the ledger keeps no Secret's values")
        return self._change(method, path, body, send)

    def _is_ours(self, path: str) -> bool:
        return label(self._client.send("GET", path), RUN_LABEL) == self._scope.run.id

    def _create(self, collection: str, body: Object, send: Send) -> Object:
        """One that goes past the fixtures gets the same marks and the same entry."""
        if not dig(body, "metadata", "name") or "kind" not in body:
            raise _refusal("POST", collection, "it has no kind or no metadata.name")
        path, scope = f"{collection}/{name_of(body)}", self._scope
        if self._client.get(path):
            raise KubeError(f"POST {collection}", 409, f"{body['kind']} {name_of(body)} already exists")
        marked = merged(body, {"metadata": {"labels": scope.labels}})
        entry = entry_for(self._client, path, marked, scope.case_tag)
        namespace = re.search("/namespaces/([^/]+)/", collection)
        scope.run.ledger.add(replace(entry, ref=entry.ref | {"namespace": namespace and namespace[1]}))
        return send(marked)

    def _change(self, method: str, path: str, body: Object, send: Send) -> Object:
        """One entry covers all that the case has done to the object, so that its own undoing counts too."""
        ledger, earlier = self._scope.run.ledger, self._changes.get(path)
        before, foreseen = self._foresee(method, path, body)
        if earlier and earlier.undo and earlier.ref["uid"] == uid_of(before):
            before = without(earlier.undo, before)
        undoable = None
        if undo := undo_of(before, foreseen):
            what = f"change to {before['kind']}", f"{name_of(before)} ({fields_of(undo)})"
            server, ref = self._client.access.server, {"path": path, "uid": uid_of(before)}
            undoable = LedgerEntry("cluster", server, *what, ref, self._scope.case_tag, undo=undo)
            ledger.add(undoable)
        reply = send(body)
        if earlier:
            ledger.mark_gone(self._changes.pop(path))
        if undoable:
            self._changes[path] = undoable
        return reply

    def _foresee(self, method: str, path: str, body: Object) -> tuple[Object, Object]:
        """The object, and what the server would make of it, with its defaults and spellings."""
        for _ in range(TRIES):
            before = self._client.send("GET", path)
            after = self._client.send(method, path, body, dryRun="All")
            if before["metadata"].get("resourceVersion") == after["metadata"].get("resourceVersion"):
                return before, after
        raise _refusal(method, path, "others write to that object too often to tell what the case changes")
