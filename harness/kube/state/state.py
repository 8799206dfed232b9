"""Objects to look up, which never passes off as empty a kind that could not be read."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self, TypeVar

from harness.core.errors import Inconclusive, UsageError
from harness.kube.inventory.objects import NAMESPACE, GroupKind, KubeObject
from harness.kube.state import kinds
from harness.kube.state.fields import allowed_fields, kept
from harness.kube.state.messages import mask_messages, private_values

T = TypeVar("T")
HEADER = GroupKind("mlconform.dev", "ClusterState", False)
_TEXTS = {"*": str}
_OF_A_JOB = re.compile(r"(.+?)(-\d+)?-[a-z0-9]{5}")
# The only Events that are not warnings and yet explain a wait: an autoscaler's word that a node is coming.
NODE_IS_COMING = ("TriggeredScaleUp", "Nominated")


class Unread(Inconclusive):
    """A kind could not be read, so nothing is known of its objects."""

    def __init__(self, kind: GroupKind, why: str) -> None:
        super().__init__(f"{kind.name} could not be read: {why}", code="unread")
        self.why = why


@dataclass
class Header:
    """What is known of a state as a whole. Each kind is written `Name.group`."""

    time: str = ""
    versions: dict[str, str] = field(default_factory=dict)
    listed: dict[str, str] = field(default_factory=dict)  # the one namespace that was read, or "" for all
    unread: dict[str, str] = field(default_factory=dict)  # the server's words
    down: dict[str, str] = field(default_factory=dict)  # the controllers that were seen to be dead, and how

    @classmethod
    def of(cls, body: Mapping[str, Any]) -> Self:
        return cls(
            **kept(body, {"time": str} | dict.fromkeys(("versions", "listed", "unread", "down"), _TEXTS))
        )


class Match(NamedTuple):
    """The objects that have one of these values, in a label or, with `is_field`, in a dotted field.

    Where they are known to be `few`, a server's cache can answer, which takes no pages.
    """

    key: str
    values: Collection[str]
    is_field: bool = False
    few: bool = False

    def value_in(self, obj: KubeObject) -> str:
        return str(obj.get(*(self.key.split(".") if self.is_field else ("metadata", "labels", self.key))))


def uid(obj: KubeObject) -> str:
    return str(obj.get("metadata", "uid", default=obj.title))


def controller_of(obj: KubeObject) -> dict[str, Any] | None:
    """The reference to what made it. A Workload stands for a pod without being controlled by it."""
    references = obj.get("metadata", "ownerReferences", default=[])
    return next((one for one in references if one.get("controller")), None)


def kind_in(reference: Mapping[str, Any]) -> GroupKind:
    group, name = reference.get("apiVersion", "").rpartition("/")[0], reference.get("kind", "")
    return kinds.KNOWN.get((group, name), GroupKind(group, name))


class State:
    """`missed` has each kind that was asked for in vain, with the reason."""

    def __init__(self, header: Header, now: float) -> None:
        self.header = header
        self.now = now
        self.missed: dict[str, str] = {}
        self.config_map: KubeObject | None = None  # where Kueue keeps its settings; only its metadata
        self._configuration: dict[str, Any] | None = None
        self._objects: dict[GroupKind, dict[tuple[str, str], KubeObject]] = defaultdict(dict)
        self._indexes: dict[GroupKind, dict[tuple[str, bool], dict[str, list[KubeObject]]]] = {}
        self._owned: dict[str, dict[str, KubeObject]] = defaultdict(dict)
        self._private: dict[str, set[str]] = {}
        self._remembered: dict[Hashable, Any] = {}

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        """What `make` returns, worked out once however many jobs ask."""
        if key not in self._remembered:
            self._remembered[key] = make()
        made: T = self._remembered[key]
        return made

    @property
    def home(self) -> str:
        """The namespace that is read where all of them may not be."""
        return "default"

    @property
    def versions(self) -> dict[str, str]:
        """The releases that are known, by names such as `kueue` and `kubernetes`."""
        return self.header.versions

    @property
    def down(self) -> dict[str, str]:
        return self.header.down

    @property
    def configuration(self) -> dict[str, Any] | None:
        """Kueue's settings, or None if they could not be read. `missed` then says why."""
        if self._configuration is None:
            self._unread(kinds.CONFIGURATION)
        return self._configuration

    def configure(self, settings: dict[str, Any]) -> None:
        self._configuration = settings

    def add(self, kind: GroupKind, body: dict[str, Any]) -> KubeObject | None:
        """Keeps the allowed part of an object. An Event is dropped unless what it is about came before it."""
        obj = KubeObject(kind, allowed_fields(kind, body))
        obj.namespace = obj.get("metadata", "namespace", default="") if kind.namespaced else ""
        values = self._private_in_event(obj) if kind == kinds.EVENT else private_values(body, obj.body)
        if values is None:
            return None
        mask_messages(obj.body, values)
        self._private[uid(obj)] = values
        self._objects[kind][obj.namespace, obj.name] = obj
        self._indexes.pop(kind, None)
        if owner := controller_of(obj):
            self._owned[owner.get("uid", "")][uid(obj)] = obj
        return obj

    def _private_in_event(self, event: KubeObject) -> set[str] | None:
        if event.get("type") != "Warning" and event.get("reason") not in NODE_IS_COMING:
            return None
        if (about := event.get("involvedObject", "uid")) in self._private:
            return self._private[about]
        job = self.job_of_gone_pod(event)
        return self._private[uid(job)] if job else None

    def job_of_gone_pod(self, event: KubeObject) -> KubeObject | None:
        """For an Event about a pod that is no more: the Job that gave the pod its name."""
        named = _OF_A_JOB.fullmatch(event.get("involvedObject", "name", default=""))
        if not named or event.get("involvedObject", "kind") != "Pod":
            return None
        if event.get("involvedObject", "uid") in self._private:
            return None
        jobs = self._objects[kinds.JOB]
        return jobs.get((event.namespace, named[1] + (named[2] or ""))) or jobs.get(
            (event.namespace, named[1])
        )

    def load(self, *wanted: GroupKind, namespace: str = "") -> None:
        """Has these kinds at hand, for many look-ups. What cannot be read raises only when it is asked for."""

    def load_work(self, namespace: str = "") -> None:
        """Likewise for all pods and jobs, and whatever owns them."""

    def require_namespace(self, name: str) -> None:
        """In one that is misspelt, nothing would seem to wait."""
        try:
            if name and not self.get(NAMESPACE, name):
                raise UsageError(f"--namespace {name}: there is no such namespace.")
        except Unread:
            del self.missed[NAMESPACE.name]

    def kinds_called(self, word: str) -> list[GroupKind]:
        """The namespaced kinds that a server would take this word for, such as `jobs.batch` or `deploy`."""
        return []

    def warned_of(self, kind: GroupKind, namespace: str) -> Iterator[KubeObject]:
        """Some objects that have had a warning lately, where that is quicker than to list the kind."""
        return iter(())

    def kinds_at_hand(self) -> list[GroupKind]:
        return [kind for kind, objects in self._objects.items() if objects]

    def at_hand(self, kind: GroupKind) -> list[KubeObject]:
        """What has been read so far, which need not be all."""
        return list(self._objects[kind].values())

    def covers(self, kind: GroupKind, namespace: str = "") -> bool:
        return self.header.listed.get(kinds.qualified(kind)) in ("", namespace)

    def get(self, kind: GroupKind, name: str, namespace: str = "") -> KubeObject | None:
        """None only if there is known to be none."""
        found = self._objects[kind].get((namespace if kind.namespaced else "", name))
        if found is None and not self.covers(kind, namespace):
            raise self._unread(kind)
        return found

    def find(self, kind: GroupKind, namespace: str = "", match: Match | None = None) -> Iterator[KubeObject]:
        """The objects of a kind in one namespace, or in all."""
        if not self.covers(kind, namespace):
            raise self._unread(kind)
        if match := match or (Match("metadata.namespace", [namespace], True) if namespace else None):
            index = self._index(kind, match)
            found = [obj for value in match.values for obj in index.get(value, ())]
        else:
            found = self.at_hand(kind)
        return (obj for obj in found if not namespace or obj.namespace in (namespace, ""))

    def children(self, obj: KubeObject) -> list[KubeObject]:
        """What it controls, Workloads aside. Raises if a kind that it makes could not be read."""
        for kind in kinds.MAKES.get(obj.kind, [kinds.POD]):
            if not self.covers(kind, obj.namespace):
                raise self._unread(kind)
        return self._children_at_hand(obj)

    def _children_at_hand(self, obj: KubeObject) -> list[KubeObject]:
        records = (kinds.WORKLOAD, kinds.POD_GROUP)  # a scheduler's, which run nothing
        return [child for child in self._owned.get(uid(obj), {}).values() if child.kind not in records]

    def owner(self, reference: Mapping[str, Any], namespace: str) -> KubeObject | None:
        """What a reference points to. None if it has gone, or is no work, as the Node of a static pod is."""
        kind = kind_in(reference)
        if not kind.group and kind.name not in ("Pod", "ReplicationController"):
            return None
        found = self.get(kind, reference.get("name", ""), namespace)
        return found if found and found.namespace and reference.get("uid") in (None, uid(found)) else None

    def _index(self, kind: GroupKind, match: Match) -> dict[str, list[KubeObject]]:
        indexes, key = self._indexes.setdefault(kind, {}), (match.key, match.is_field)
        if key not in indexes:
            indexes[key] = defaultdict(list)
            for obj in self._objects[kind].values():
                indexes[key][match.value_in(obj)].append(obj)
        return indexes[key]

    def _unread(self, kind: GroupKind, why: str = "") -> Unread:
        name = kinds.qualified(kind)
        only = self.header.listed.get(name)
        usual = f"only the namespace {only} was read" if only else "the file has none"
        why = why or self.header.unread.get(name, usual)
        self.missed.setdefault(kind.name, why)
        return Unread(kind, why)
