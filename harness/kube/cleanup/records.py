"""Finds what a queue still keeps for deleted objects, such as their Workloads."""

from collections.abc import Iterator, Sequence

from harness.core.ownership.ledger import Thing
from harness.kube.api.client import KubeClient
from harness.kube.api.discovery import Routes
from harness.kube.objects import label, name_of

_UIDS_AT_ONCE = 100  # keeps the URL under the 8 KiB that proxies commonly allow

# A record's kind, and the selectors that find it alone.
Record = tuple[str, dict[str, str]]


class Records:
    """A listing by label may cost the server the whole namespace, so the things of a wave share one.

    Each thing comes with the uids by which a queue may know it.
    """

    def __init__(self, client: KubeClient, routes: Routes, things: Sequence[tuple[Thing, list[str]]]) -> None:
        self._client, self._routes, self._things = client, routes, things
        self._by_namespace: dict[str, list[tuple[str, Record]]] = {}

    def of(self, thing: Thing) -> list[Record]:
        namespace = thing.ref["namespace"]
        if namespace not in self._by_namespace:
            self._by_namespace[namespace] = list(self._list(namespace))
        return [record for key, record in self._by_namespace[namespace] if key == thing.key]

    def _list(self, namespace: str) -> Iterator[tuple[str, Record]]:
        here = [(thing, uids) for thing, uids in self._things if thing.ref["namespace"] == namespace]
        keys = {uid: thing.key for thing, uids in here for uid in uids}
        uids = list(keys)
        for kind in self._routes.declared:
            if not (uids and kind.uid_label and self._routes.serves(kind.name)):
                continue
            path = self._routes.path(kind.name, namespace)
            for start in range(0, len(uids), _UIDS_AT_ONCE):
                some = ",".join(uids[start : start + _UIDS_AT_ONCE])
                for found in self._client.items(path, labelSelector=f"{kind.uid_label} in ({some})"):
                    uid = label(found, kind.uid_label) or ""
                    selectors = {
                        "labelSelector": f"{kind.uid_label}={uid}",
                        "fieldSelector": f"metadata.name={name_of(found)}",
                    }
                    yield keys[uid], (kind.name, selectors)
