"""Asking the server what this user may do."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from harness.kube.api.client import REVIEWS, KubeClient
from harness.kube.api.discovery import Kind

MAKE, READ, FOLLOW = "create get list watch delete", "get list watch", "list watch"


class Right(NamedTuple):
    group: str
    resource: str
    verb: str
    namespace: str | None  # None is the whole cluster
    name: str | None = None

    def __str__(self) -> str:
        where = f" in {self.namespace}" if self.namespace else ""
        return f"{self.verb} {self.resource}{'.' if self.group else ''}{self.group}{where}"


def rights_to(
    verbs: str, kind: Kind, namespace: str | None, subresource: str = "", name: str | None = None
) -> Iterator[Right]:
    resource = f"{kind.plural}/{subresource}".rstrip("/")
    for verb in verbs.split():
        yield Right(kind.group, resource, verb, namespace if kind.namespaced else None, name)


def in_words(rights: set[Right]) -> str:
    """`create or delete pods in team, list nodes`."""
    verbs: dict[Right, list[str]] = {}
    for right in sorted(rights, key=lambda right: (right.resource, str(right))):
        verbs.setdefault(right._replace(verb=""), []).append(right.verb)
    return ", ".join(f"{' or '.join(names)}{what}" for what, names in verbs.items())


def may(client: KubeClient, verbs: str, kind: Kind, namespace: str | None) -> bool:
    return not denied(client, set(rights_to(verbs, kind, namespace)))


def denied(client: KubeClient, rights: set[Right]) -> set[Right]:
    def allowed(right: Right) -> bool:
        resource, _, subresource = right.resource.partition("/")
        asked = right._asdict() | {"resource": resource, "subresource": subresource}
        body = {"spec": {"resourceAttributes": {key: value for key, value in asked.items() if value}}}
        return bool(client.send("POST", REVIEWS, body)["status"]["allowed"])

    if not rights or (len(rights) > 1 and allowed(Right("*", "*", "*", None))):
        return set()
    ordered = list(rights)
    with ThreadPoolExecutor(8) as pool:
        return {
            right for right, granted in zip(ordered, pool.map(allowed, ordered), strict=True) if not granted
        }
