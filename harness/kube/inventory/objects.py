"""One object with the place that it came from, and a collection of them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from copy import copy
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self, TypeVar

from harness.core.ownership.names import is_run_id
from harness.core.support.nested import Key, dig, dotted
from harness.kube.inventory.helm import Template
from harness.kube.inventory.versions import Version
from harness.kube.labels import RUN_LABEL

T = TypeVar("T")


class GroupKind(NamedTuple):
    group: str
    name: str
    namespaced: bool = True


NAMESPACE = GroupKind("", "Namespace", False)
NODE = GroupKind("", "Node", False)
LIMIT_RANGE = GroupKind("", "LimitRange")
CONFIG_MAP = GroupKind("", "ConfigMap")
RESOURCE_QUOTA = GroupKind("", "ResourceQuota")
PRIORITY_CLASS = GroupKind("scheduling.k8s.io", "PriorityClass", False)
RUNTIME_CLASS = GroupKind("node.k8s.io", "RuntimeClass", False)
_ENDED = ("Complete", "Completed", "Succeeded", "Failed")


@dataclass(eq=False)
class KubeObject:
    """`file` is None for an object from a server. `namespace` is empty for a kind that has none."""

    kind: GroupKind
    body: dict[str, Any]
    namespace: str = ""
    file: str | None = None
    lines: Mapping[Key, int] = field(default_factory=dict)
    template: Template | None = None  # what Helm rendered it from

    @property
    def is_stored(self) -> bool:
        """Whether a server has accepted it already."""
        return self.file is None or bool(self.get("metadata", "uid"))

    @property
    def name(self) -> str:
        return str(self.get("metadata", "name") or self.get("metadata", "generateName", default=""))

    @property
    def version(self) -> str:
        return str(self.body.get("apiVersion", "")).rpartition("/")[2]

    @property
    def title(self) -> str:
        return f"{self.kind.name} {self.namespace}{'/' if self.namespace else ''}{self.name}".strip()

    @property
    def owners(self) -> list[tuple[str, str]]:
        """The kind and the name of each."""
        references = self._list("metadata", "ownerReferences")
        return [(str(dig(one, "kind")), str(dig(one, "name"))) for one in references]

    @property
    def has_ended(self) -> bool:
        states = [self.get("status", key) for key in ("phase", "jobDeploymentStatus")]
        return any(name in states or self.condition(name) for name in _ENDED)

    @property
    def is_of_a_run(self) -> bool:
        """Whether the harness made it. A Workload has none of its job's labels, so its owner's name tells."""
        owned = any(name.startswith("mlc-") and is_run_id(name.split("-")[1]) for _, name in self.owners)
        return owned or self.get("metadata", "labels", RUN_LABEL) is not None

    def get(self, *key: str | int, default: Any = None) -> Any:
        return dig(self.body, *key, default=default)

    def at(self, *key: str | int) -> "FieldRef":
        return FieldRef(self, key)

    def condition(self, kind: str, status: str = "True") -> dict[str, Any] | None:
        for one in self._list("status", "conditions"):
            if (dig(one, "type"), dig(one, "status")) == (kind, status):
                return dict(one)
        return None

    def _list(self, *key: str) -> list[Any]:
        return found if isinstance(found := self.get(*key), list) else []


@dataclass(frozen=True)
class FieldRef:
    """A field of an object, whether or not it is set."""

    obj: KubeObject
    key: Key = ()

    @property
    def value(self) -> Any:
        return self.obj.get(*self.key)

    @property
    def line(self) -> int | None:
        """That of the closest field that the file has."""
        lines, key = self.obj.lines, self.key
        return next((lines[key[:n]] for n in range(len(key), -1, -1) if key[:n] in lines), None)

    @property
    def place(self) -> tuple[str | None, int | None]:
        """The file and the line that a person would change."""
        if (template := self.obj.template) is None:
            return self.obj.file, self.line
        return template.file, template.line_of(self.obj.kind.name, self.key, self.value)

    def at(self, *key: str | int) -> "FieldRef":
        return FieldRef(self.obj, (*self.key, *key))

    def each(self) -> list["FieldRef"]:
        """The entries of a list."""
        return (
            [self.at(index) for index in range(len(value))] if isinstance(value := self.value, list) else []
        )

    def __str__(self) -> str:
        place = ":".join(str(part) for part in self.place if part)
        return ": ".join(filter(None, (place, self.obj.title, dotted(self.key))))


class Unplaced(NamedTuple):
    """Something in a folder or a file that cannot be told to be any object."""

    file: str
    line: int
    why: str
    labelled: bool = False  # the label that the reader looks for is in it


def _namespace_of(obj: KubeObject) -> str:
    return obj.namespace


class Platform(NamedTuple):
    """What turns jobs into Workloads: the releases of Kueue and Trainer, and the gates that Kueue is given."""

    kueue: Version = ()
    trainer: Version = ()
    gates: Mapping[str, bool] = {}

    def gate(self, name: str, since: Version = ()) -> bool:
        """`since` is the release from which it is on by default."""
        return self.kueue >= since if (given := self.gates.get(name)) is None else given


class Inventory:
    """`from_files` tells a server, where what is not listed does not exist, from files, which hold a part."""

    def __init__(self, *, from_files: bool) -> None:
        self.from_files = from_files
        self.platform = Platform()
        self.unread: dict[GroupKind, str] = {}  # kinds that the server would not list, and its words
        self.ignored: Counter[str] = Counter()
        self.others: list[KubeObject] = []  # from files: of kinds that nothing reads, and not to be ignored
        self.unplaced: list[Unplaced] = []
        self._items: dict[GroupKind, list[KubeObject]] = defaultdict(list)
        self._named: dict[GroupKind, dict[tuple[str, str], KubeObject]] = {}
        self._derived: dict[Hashable, Any] = {}

    def add(self, obj: KubeObject) -> None:
        self._items[obj.kind].append(obj)
        self._named.pop(obj.kind, None)
        self._derived.clear()

    def on(self, platform: Platform) -> Self:
        """The same objects, on another platform."""
        other = copy(self)
        other.platform = platform
        return other

    def once(self, derive: Callable[["Inventory"], T]) -> T:
        if derive not in self._derived:
            self._derived[derive] = derive(self)
        found: T = self._derived[derive]
        return found

    def by(self, key: Callable[[KubeObject], T], kind: GroupKind) -> Mapping[T, list[KubeObject]]:
        """The objects of a kind, grouped once for each `key`."""
        if (key, kind) not in self._derived:
            groups: dict[T, list[KubeObject]] = {}
            for obj in self.of(kind):
                groups.setdefault(key(obj), []).append(obj)
            self._derived[key, kind] = groups
        found: Mapping[T, list[KubeObject]] = self._derived[key, kind]
        return found

    def within(self, namespace: str, kind: GroupKind) -> list[KubeObject]:
        return self.by(_namespace_of, kind).get(namespace if kind.namespaced else "", [])

    def of(self, *kinds: GroupKind) -> list[KubeObject]:
        return [obj for kind in kinds for obj in self._items.get(kind, ())]

    def find(self, kind: GroupKind, name: str, namespace: str = "") -> KubeObject | None:
        if kind not in self._named:
            self._named[kind] = {(obj.namespace, obj.name): obj for obj in self.of(kind)}
        return self._named[kind].get((namespace if kind.namespaced else "", name))

    def has(self, kind_name: str, name: str, namespace: str) -> bool:
        return any(self.find(kind, name, namespace) for kind in self._items if kind.name == kind_name)

    def lacks(self, what: str, *kinds: GroupKind | None) -> str:
        """`kinds` are those among which it was looked for."""
        if any(kind in self.unread for kind in kinds):
            return f"{what} could not be listed"
        return f"{what} {'is not among the files' if self.from_files else 'does not exist'}"

    def __iter__(self) -> Iterator[KubeObject]:
        return (obj for items in self._items.values() for obj in items)
