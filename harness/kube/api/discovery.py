"""Which kinds a server has, and where."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any

from harness.core.errors import Inconclusive
from harness.kube.api.client import KubeClient, KubeError
from harness.kube.objects import Object


@dataclass(frozen=True)
class Kind:
    """A kind of object. Discovery finds any, so an operator declares one only to say more than discovery does.

    Teardown sees each `wave` gone before it deletes the next: 0 is work, 1 what work uses, 2 queues, and 3 what
    queues and pods name. The run's Lease and namespace follow. For a kind that runs pods, `dependants` lists what
    it makes, down to `Pod`, each labelled with the object's name as its owner. `integration` is its name
    in Kueue's `integrations.frameworks`, and `suspend` the path of the field that holds it back.
    """

    name: str
    group: str
    plural: str
    namespaced: bool = True
    wave: int | None = None
    dependants: tuple[str, ...] | None = None
    labels_reach: tuple[str, ...] = ()  # the kinds that inherit its labels
    uid_label: str | None = None  # for a kind that stands for another object: the label with that one's uid
    version: str | None = None  # None is the version in which its group is spoken
    integration: str | None = None
    suspend: tuple[str, ...] = ("spec", "suspend")
    marks: tuple[tuple[str, str], ...] = ()  # each kind that it makes without our labels, and its label there
    parents: str | None = (
        None  # how the names end of those that others of the kind name, which go a wave later
    )
    namesakes: tuple[str, ...] = ()  # the kinds that it makes under its own name, and may not label

    def suspension(self, value: bool | None) -> Object:
        # The merge patch that sets that field.
        patch: Any = value
        for key in reversed(self.suspend):
            patch = {key: patch}
        return dict(patch)

    def __str__(self) -> str:
        return f"{self.name}.{self.group}".rstrip(".")


class UnknownKind(Inconclusive):
    """The server has no such kind, or several of that name."""


def choose_versions(
    groups: Mapping[str, Sequence[str]], spoken: Mapping[str, Sequence[str]]
) -> dict[str, str]:
    """`spoken` has the versions that templates can speak, best first, of the groups where that matters."""
    usable = {group: [v for v in spoken.get(group, has) if v in has] for group, has in groups.items()}
    return {group: versions[0] for group, versions in usable.items() if versions}


class Routes:
    """Paths on one server. A kind is written `Name`, or `Name.group` where the name alone is not enough."""

    def __init__(
        self,
        declared: Iterable[Kind],
        spoken: Mapping[str, Sequence[str]],
        served: Mapping[str, str],
        client: KubeClient | None = None,
    ) -> None:
        self.declared = list(declared)
        self.served = served
        self._spoken = spoken
        self._client = client
        self._by_name = {name: kind for kind in reversed(self.declared) for name in (kind.name, str(kind))}
        self._resources: dict[tuple[str, str], list[Object]] = {}

    @cached_property
    def groups(self) -> dict[str, list[str]]:
        """Every group's versions, the preferred one first. Only this may call an API absent."""
        if not self._client:
            return {}
        groups = self._client.send("GET", "/apis")["groups"]
        return {"": ["v1"]} | {
            group["name"]: [one["version"] for one in group["versions"]] for group in groups
        }

    def declares(self, name: str | Kind) -> bool:
        return isinstance(name, Kind) or name in self._by_name

    def kind(self, name: str | Kind) -> Kind:
        if isinstance(name, Kind):
            return name
        if name not in self._by_name:
            self._by_name[name] = self._discovered(name)
        return self._by_name[name]

    def kind_of(self, obj: Object) -> Kind:
        """In the object's own group and version."""
        group, _, version = str(obj["apiVersion"]).rpartition("/")
        known = chain(self.declared, self._in(group, version))
        found = next((kind for kind in known if (kind.name, kind.group) == (obj["kind"], group)), None)
        if found is None:
            raise UnknownKind(f"The server has no {obj['kind']} in {obj['apiVersion']}.")
        return replace(found, version=version)

    def serves(self, name: str | Kind) -> bool:
        try:
            return self.kind(name).group in ("", *self.served)
        except UnknownKind:
            return False

    def api_version(self, name: str | Kind) -> str:
        kind = self.kind(name)
        version = kind.version or self.served.get(kind.group) or self._spoken.get(kind.group, ["v1"])[0]
        return f"{kind.group}/{version}".lstrip("/")

    def path(self, kind: str | Kind, namespace: str | None = None, name: str | None = None) -> str:
        kind = self.kind(kind)
        scope = f"/namespaces/{namespace}" if namespace and kind.namespaced else ""
        collection = f"/{'apis' if kind.group else 'api'}/{self.api_version(kind)}{scope}/{kind.plural}"
        return f"{collection}/{name}" if name else collection

    def kinds_in(self, group: str, verbs: Iterable[str] = ()) -> list[Kind]:
        """Each of a group's kinds that takes these verbs, in the best version that has it."""
        versions = dict.fromkeys(filter(None, [self.served.get(group), *self.groups.get(group, [])]))
        found = [kind for version in versions for kind in self._in(group, version, verbs)]
        return list({kind.name: kind for kind in reversed(found)}.values())

    def _discovered(self, name: str) -> Kind:
        bare, _, group = name.partition(".")
        found = []
        for each in [group] if group else self.groups:
            try:
                found += [kind for kind in self.kinds_in(each) if kind.name == bare]
            except KubeError:
                if group:  # another group's dead API server says nothing about this kind
                    raise
            if found and not each:
                break
        if len(found) > 1:
            raise UnknownKind(f"Several kinds are named {name}. Write {' or '.join(map(str, found))}.")
        if not found:
            raise UnknownKind(f"The server has no kind {name}.")
        return found[0]

    def _in(self, group: str, version: str, verbs: Iterable[str] = ()) -> Iterator[Kind]:
        if self._client and (group, version) not in self._resources:
            listing = self._client.impatient().get(f"/apis/{group}/{version}" if group else f"/api/{version}")
            self._resources[group, version] = (listing or {}).get("resources") or []
        for found in self._resources.get((group, version), []):
            if "/" not in found["name"] and set(verbs) <= set(found.get("verbs") or []):
                yield Kind(found["kind"], group, found["name"], found["namespaced"], version=version)
