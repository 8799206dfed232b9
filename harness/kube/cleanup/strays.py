"""Finds what any run left in a cluster, by its labels alone and whatever its kind."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from harness.core.driver import Found
from harness.core.ownership.names import Owner, is_run_id
from harness.core.support.nested import dig
from harness.kube.api.client import KubeClient, KubeError
from harness.kube.api.discovery import Kind, Routes
from harness.kube.api.rights import may
from harness.kube.case.run_scope import entry_for
from harness.kube.case.shared_objects import lease_is_live
from harness.kube.labels import EXPIRES_LABEL, RUN_LABEL
from harness.kube.objects import Object, label, name_of

# Nobody creates these, and an Endpoints has its Service's name and labels but no owner.
_BY_PRODUCTS = ("Event", "Endpoints")


def storable_kinds(routes: Routes, problems: list[KubeError]) -> list[Kind]:
    """Every kind of which a run could have left something. A group that cannot be read is a problem."""
    kinds: list[Kind] = []
    # The metrics APIs store nothing, and are the ones that are most often down.
    for group in (name for name in routes.groups if not name.endswith("metrics.k8s.io")):
        try:
            kinds += routes.kinds_in(group, ("create", "list", "delete"))
        except KubeError as error:
            problems.append(error)
    return [kind for kind in kinds if kind.name not in _BY_PRODUCTS]


def _is_ours(obj: Object) -> bool:
    run = label(obj, RUN_LABEL)
    marked = is_run_id(run) and name_of(obj).startswith(f"mlc-{run}") and label(obj, EXPIRES_LABEL).isdigit()
    owners = dig(obj, "metadata", "ownerReferences", default=[])
    return marked and not any(owner.get("controller") for owner in owners)  # those go with their owner


def find_strays(client: KubeClient, routes: Routes, namespace: str | None) -> Iterator[Found]:
    """Yields all that could be listed, and then raises for the first listing that failed."""
    problems: list[KubeError] = []

    def ours(kind: Kind) -> list[Object]:
        try:
            return list(filter(_is_ours, client.items(routes.path(kind, namespace), labelSelector=RUN_LABEL)))
        except KubeError as error:
            # A user who may not create a kind cannot have left one.
            if error.status != 403 or may(client, "create", kind, namespace):
                problems.append(error)
            return []

    kinds = storable_kinds(routes, problems)
    with ThreadPoolExecutor(8) as pool:
        listings = list(pool.map(ours, kinds))
    for kind, objects in zip(kinds, listings, strict=True):
        for obj in objects:
            path = routes.path(kind, obj["metadata"].get("namespace"), name_of(obj))
            owner = Owner(label(obj, RUN_LABEL), int(label(obj, EXPIRES_LABEL)))
            is_runs_lease = (str(kind), name_of(obj)) == (str(routes.kind("Lease")), f"mlc-{owner.run_id}")
            alive = lease_is_live(obj, client.server_time()) if is_runs_lease else None
            yield Found(entry_for(client, path, obj | {"kind": kind.name}), owner, alive)
    if problems:
        raise problems[0]
