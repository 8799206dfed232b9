"""Reads an inventory from a server."""

from collections.abc import Collection, Mapping

from harness.kube.api.client import KubeClient, KubeError
from harness.kube.api.discovery import Routes, UnknownKind
from harness.kube.inventory.items import Inventory, Item, ObjectKind
from harness.kube.labels import RUN_LABEL


def list_objects(
    client: KubeClient, routes: Routes, selectors: Mapping[ObjectKind, str], required: Collection[ObjectKind]
) -> Inventory:
    """Everything but the harness's own. A kind that may not be listed goes in `unread`, unless it is required."""
    inventory = Inventory(from_files=False)
    for kind, selector in selectors.items():
        try:
            if kind.group and kind.group not in routes.served:
                continue
            served = routes.kind(f"{kind.name}.{kind.group}".rstrip("."))
            for found in client.items(
                routes.path(served), labelSelector=f"!{RUN_LABEL},{selector}".rstrip(",")
            ):
                # A job's pods carry its labels, and may be many. The job stands for them.
                if kind.name == "Pod" and found["metadata"].get("ownerReferences"):
                    continue
                found["metadata"].pop("managedFields", None)
                body = found | {"apiVersion": routes.api_version(served), "kind": kind.name}
                inventory.add(Item(kind, body, found["metadata"].get("namespace", "")))
        except UnknownKind:
            continue
        except KubeError as error:
            # An older release serves the group without this kind.
            if kind in required or error.status not in (403, 404):
                raise
            if error.status == 403:
                inventory.unread[kind] = (
                    f"This user may not list {kind.name}; `mlconform doctor --rbac` prints the role."
                )
    return inventory
