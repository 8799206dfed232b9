"""A change to somebody else's object, kept as the fields before and after it, and how it is taken back."""

from itertools import takewhile
from typing import Any

from harness.core.errors import Inconclusive
from harness.core.ownership.ledger import LedgerEntry
from harness.core.support.nested import dotted, leaves, merged
from harness.kube.api.client import KubeClient, KubeError
from harness.kube.objects import Object

TRIES = 10  # against other writers
_BOOKKEEPING = {"metadata": dict.fromkeys(("resourceVersion", "generation", "managedFields"))}


def _are_all(kind: type, *values: Any) -> bool:
    return all(value is None or isinstance(value, kind) for value in values)


def _differing(one: Any, other: Any) -> Any:
    """The part of `one` that `other` does not share. What only `other` has is None here, as in a patch."""
    if not (isinstance(one, dict) and isinstance(other, dict)):
        return one
    keys = [key for key in one | other if one.get(key) != other.get(key)]
    return {key: _differing(one.get(key), other.get(key)) for key in keys}


def undo_of(before: Object, after: Object) -> Object | None:
    before, after = merged(before, _BOOKKEEPING), merged(after, _BOOKKEEPING)
    undo = {"before": _differing(before, after), "after": _differing(after, before)}
    return undo if before != after else None


def without(undo: Object, now: Object) -> Object:
    """The object without the change, but for the fields that somebody has set since."""
    reverted: Object = _reverted(undo["before"], undo["after"], now) or {}
    return reverted


def _reverted(before: Any, after: Any, now: Any) -> Any:
    # Two mappings hold only the keys in which they differ. Any other pair is whole.
    if now == after and not (isinstance(before, dict) and isinstance(after, dict)):
        return before
    if _are_all(dict, before, after, now):
        return _by_key(before, after, now)
    if _are_all(list, before, after, now) and now:
        return _by_item(before or [], after or [], now)
    return now


def _by_key(before: Object | None, after: Object | None, now: Object | None) -> Object | None:
    was, made, result = before or {}, after or {}, dict(now or {})
    for key in was | made:
        result[key] = _reverted(was.get(key), made.get(key), result.get(key))
    result = {key: value for key, value in result.items() if value is not None}
    return result or (None if before is None or now is None else {})


def _by_item(before: list[Any], after: list[Any], now: list[Any]) -> list[Any]:
    """Others write to a list such as a node's taints too, which must not keep the case's own item in it."""
    added = [item for item in after if item not in before]
    # An item that the case replaced comes back only while its replacement is untouched.
    intact = all(item in now for item in added)
    removed = [item for item in before if intact and item not in after and item not in now]
    return [item for item in now if item not in added] + removed


def fields_of(undo: Object) -> str:
    """Their names alone, since a value may be a secret."""
    keys = (takewhile(lambda step: isinstance(step, str), key) for key, _ in leaves(undo["after"]))
    return ", ".join(dict.fromkeys(dotted(tuple(key)) for key in keys))


def put_back(client: KubeClient, change: LedgerEntry) -> None:
    """Returns once a read shows nothing of the change."""
    assert change.undo
    path = change.ref["path"]
    for _ in range(TRIES):
        now = client.get(path)
        if not now or now["metadata"].get("uid") != change.ref["uid"]:
            return
        if (wanted := without(change.undo, now)) == now:
            return
        # The version makes the server refuse it if anybody has written since the read.
        version = {"resourceVersion": now["metadata"]["resourceVersion"]}
        patch = _differing(wanted, now)
        try:
            client.send("PATCH", path, patch | {"metadata": patch.get("metadata", {}) | version})
        except KubeError as error:
            if error.status not in (404, 409):
                raise
    raise Inconclusive(f"it did not stay put back in {TRIES} tries")
