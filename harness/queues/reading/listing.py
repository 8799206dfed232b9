"""Reads an inventory from a server."""

from collections.abc import Collection, Iterator, Mapping

from harness.kube.api.client import KubeClient, KubeError
from harness.kube.api.discovery import Kind, Routes, UnknownKind
from harness.kube.inventory.objects import GroupKind, Inventory, KubeObject
from harness.kube.labels import RUN_LABEL


def served_kind(routes: Routes, kind: GroupKind) -> Kind | None:
    """In the best version that has it, which may not be its group's: Kueue 0.12 has Cohort only in v1alpha1."""
    return next((one for one in routes.kinds_in(kind.group) if one.name == kind.name), None)


def list_objects(
    client: KubeClient, routes: Routes, selectors: Mapping[GroupKind, str], required: Collection[GroupKind]
) -> Inventory:
    """Everything but the harness's own. Only discovery may call a kind absent.

    One that the server will not list goes in `unread`, unless it is required.
    """
    inventory = Inventory(from_files=False)
    for kind, selector in selectors.items():
        served = served_kind(routes, kind)
        if served is None:
            if kind in required:
                raise UnknownKind(f"The server has no kind {kind.name}.")
        elif kind.group not in routes.served:
            inventory.unread[kind] = f"The server has {kind.name} in {served.version}, which is not read."
        else:
            try:
                for obj in _items(client, routes, kind, served, selector):
                    inventory.add(obj)
            except KubeError as error:
                if kind in required or error.status != 403:
                    raise
                inventory.unread[kind] = (
                    f"This user may not list {kind.name}; `mlconform doctor --rbac` prints the role."
                )
    return inventory


def _items(
    client: KubeClient, routes: Routes, kind: GroupKind, served: Kind, selector: str
) -> Iterator[KubeObject]:
    for found in client.items(routes.path(served), labelSelector=f"!{RUN_LABEL},{selector}".rstrip(",")):
        found["metadata"].pop("managedFields", None)
        body = found | {"apiVersion": routes.api_version(served), "kind": kind.name}
        obj = KubeObject(kind, body, found["metadata"].get("namespace", ""))
        # A job's pods carry its labels, and may be many. The job stands for them.
        if not (obj.is_of_a_run or (kind.name == "Pod" and obj.owners)):
            yield obj
