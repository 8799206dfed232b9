"""The rights that each case needs, and a role that grants them."""

from collections.abc import Iterable, Iterator

from harness.core.cases.catalog import CaseSpec
from harness.core.target.cluster import ClusterSection
from harness.kube.api.discovery import Routes
from harness.kube.api.rights import MAKE, Right, rights_to
from harness.kube.case.render import as_yaml
from harness.kube.objects import Object
from harness.kube.operator import Grant, operators, routes_for

_RBAC = "rbac.authorization.k8s.io/v1"


def _grants(case: CaseSpec, settings: ClusterSection) -> Iterator[Grant]:
    lent = {kind for operator in operators() for kind in operator.lent(case, settings)}
    for entry in case.creates:
        # In "Job as a timer", only what holds an accelerator must have it.
        kind, _, purpose = entry.partition(" ")
        if kind not in lent:
            yield Grant(kind, MAKE, optional=bool(purpose) and not case.accelerators)
    yield from (Grant(kind, "get patch") for kind in case.changes)
    for operator in operators():
        yield from operator.grants(case, settings)


def rights_for(
    case: CaseSpec, settings: ClusterSection, routes: Routes, *, optional: bool = False
) -> set[Right]:
    """What the case cannot run without; with `optional`, also what its probes and guards use."""
    rights: set[Right] = set()
    for grant in _grants(case, settings):
        if optional or not grant.optional:
            namespace = None if grant.everywhere else grant.namespace or settings.namespace
            rights.update(
                rights_to(grant.verbs, routes.kind(grant.kind), namespace, grant.subresource, grant.name)
            )
    return rights


def needs_discovery(cases: Iterable[CaseSpec], settings: ClusterSection | None) -> bool:
    """Whether a role for these cases names a kind that only the server can resolve."""
    settings = settings or ClusterSection.model_construct()
    routes, mine = routes_for(settings), [case for case in cases if "cluster" in case.sections]
    return not all(routes.declares(grant.kind) for case in mine for grant in _grants(case, settings))


def role_for(cases: Iterable[CaseSpec], settings: ClusterSection | None, routes: Routes | None = None) -> str:
    """A ClusterRole, and a Role for each namespace that the target names, as YAML."""
    settings = settings or ClusterSection.model_construct()
    routes = routes or routes_for(settings)
    out_of_reach = {need for operator in operators() for need in operator.cluster_wide if settings.queues}
    mine = [case for case in cases if "cluster" in case.sections and out_of_reach.isdisjoint(case.needs)]
    rights = {right for case in mine for right in rights_for(case, settings, routes, optional=True)}
    roles: list[Object] = []
    for namespace in sorted({right.namespace for right in rights}, key=lambda name: name or ""):
        verbs: dict[tuple[str, str, str], list[str]] = {}
        for right in sorted((right for right in rights if right.namespace == namespace), key=str):
            verbs.setdefault((right.group, right.resource, right.name or ""), []).append(right.verb)
        rules = [
            {"apiGroups": [group], "resources": [resource], "verbs": granted}
            | ({"resourceNames": [name]} if name else {})
            for (group, resource, name), granted in sorted(verbs.items())
        ]
        kind, place = ("Role", {"namespace": namespace}) if namespace else ("ClusterRole", {})
        roles.append(
            {"apiVersion": _RBAC, "kind": kind, "metadata": {"name": "mlconform"} | place, "rules": rules}
        )
    return as_yaml(*roles)
