"""The rights that each case needs, asking the server which are missing, and a role that grants them."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from harness.core.capabilities import Need
from harness.core.catalog import CaseSpec
from harness.core.target.cluster import ClusterSection
from harness.kube.client import KubeClient
from harness.kube.kinds import KINDS
from harness.kube.kueue_config import KUEUE_CONFIG_MAP
from harness.kube.objects import Object
from harness.kube.render import as_yaml

_MAKE, _READ, _FOLLOW = "create get list watch delete", "get list watch", "list watch"
_QUEUE_KINDS = ("ResourceFlavor", "ClusterQueue", "LocalQueue", "WorkloadPriorityClass")


TIMER = "Job as a timer"


class Right(NamedTuple):
    group: str
    resource: str
    verb: str
    namespace: str | None  # None is the whole cluster
    name: str | None = None

    def __str__(self) -> str:
        where = f" in {self.namespace}" if self.namespace else ""
        return f"{self.verb} {self.resource}{'.' if self.group else ''}{self.group}{where}"


def _rights(
    kind: str, verbs: str, namespace: str | None, sub: str = "", name: str | None = None
) -> Iterator[Right]:
    known = KINDS[kind]
    for verb in verbs.split():
        yield Right(known.group, known.plural + sub, verb, namespace if known.namespaced else None, name)


def rights_for(case: CaseSpec, settings: ClusterSection) -> set[Right]:
    """What the case cannot run without."""
    rights: set[Right] = set()

    def need(kind: str, verbs: str, sub: str = "") -> None:
        rights.update(_rights(kind, verbs, settings.namespace, sub))

    made = {kind for kind in case.creates if kind in KINDS}
    if settings.queues and Need.OWN_QUEUES not in case.needs:
        made -= set(_QUEUE_KINDS)
    if settings.claim:
        made -= {"PersistentVolumeClaim"}
    if case.creates:
        made |= {"Lease"} | ({"Namespace"} if not settings.namespace else set())
        made |= {"PriorityClass"} if not settings.priority_class else set()
        need("Lease", "patch")
        need("Pod", _READ)
        need("Pod", "get", "/log")
        need("Event", _FOLLOW)
        need("Workload", _FOLLOW)
        if settings.pull_secret_namespace:
            made.add("Secret")
            rights.update(_rights("Secret", "get", settings.pull_secret_namespace, name=settings.pull_secret))
    for kind in made:
        need(kind, _MAKE)
    if Need.RWX_STORAGE in case.needs:
        need("Pod", "get create", "/exec")
    if "TrainJob" in made:
        need("JobSet", _FOLLOW)
        need("Job", _FOLLOW)
    if "InferenceService" in made:
        need("InferenceService", "patch")
        need("Service", "get")
    for kind in case.changes:  # a queued job is suspended through its Workload
        need("Workload" if settings.queues and kind == "TrainJob" else kind, "patch")
    if Need.OWN_RUNTIME in case.needs and settings.own_runtime:
        need(settings.own_runtime.kind, "get")
    if Need.KUEUE_CONFIG in case.needs:
        for kind in ("ClusterQueue", "LocalQueue", "InferenceService", "ResourceFlavor", "Node"):
            rights.update(_rights(kind, "list", None))
    return rights


def _helpful_rights(cases: Sequence[CaseSpec], settings: ClusterSection) -> Iterator[Right]:
    """What the probes and a predictor's timer use. A case is not stopped for the lack of these."""
    if any(TIMER in case.creates for case in cases):
        yield from _rights("Job", _MAKE, settings.namespace)
    needs = {need for case in cases for need in case.needs}
    if not settings.queues:
        yield from _rights("Node", "list", None)
        if Need.RWX_STORAGE in needs and not settings.claim:
            yield from _rights("StorageClass", "get", None)
            yield from _rights("PersistentVolume", _READ, None)
        if Need.DRA in needs:
            yield from _rights("DeviceClass", "get", None)
        if Need.KUEUE in needs:
            yield from _rights("ConfigMap", "get", None, name=KUEUE_CONFIG_MAP)
    else:
        yield from _rights("LocalQueue", "get", settings.namespace)
    if settings.claim:
        yield from _rights("PersistentVolumeClaim", "get", settings.namespace)


def may_make(client: KubeClient, kind: str, namespace: str | None) -> bool:
    return not denied(client, set(_rights(kind, _MAKE, namespace)))


def denied(client: KubeClient, rights: set[Right]) -> set[Right]:
    """A review is a question: it is sent by POST, and stores nothing."""

    def allowed(right: Right) -> bool:
        resource, _, subresource = right.resource.partition("/")
        asked = right._asdict() | {"resource": resource, "subresource": subresource}
        body = {"spec": {"resourceAttributes": {key: value for key, value in asked.items() if value}}}
        review = client.send("POST", "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", body)
        return bool(review["status"]["allowed"])

    if not rights or allowed(Right("*", "*", "*", None)):
        return set()
    ordered = list(rights)
    with ThreadPoolExecutor(8) as pool:
        return {
            right for right, granted in zip(ordered, pool.map(allowed, ordered), strict=True) if not granted
        }


def role_for(cases: Iterable[CaseSpec], settings: ClusterSection | None) -> str:
    """A ClusterRole, and a Role for each namespace that the target names, as YAML."""
    settings = settings or ClusterSection.model_construct()
    mine = [case for case in cases if "cluster" in case.sections]
    if settings.queues:
        mine = [case for case in mine if not {Need.OWN_QUEUES, Need.KUEUE_CONFIG} & set(case.needs)]
    rights = {right for case in mine for right in rights_for(case, settings)} | set(
        _helpful_rights(mine, settings)
    )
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
        roles.append(
            {
                "apiVersion": "rbac.authorization.k8s.io/v1",
                "kind": "Role" if namespace else "ClusterRole",
                "metadata": {"name": "mlconform"} | ({"namespace": namespace} if namespace else {}),
                "rules": rules,
            }
        )
    return as_yaml(*roles)
