"""One object with the place that it came from, and a collection of them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from harness.core.ownership.names import is_run_id
from harness.core.support.nested import Key, dig, dotted
from harness.kube.labels import RUN_LABEL


class ObjectKind(NamedTuple):
    group: str
    name: str
    namespaced: bool = True


NAMESPACE = ObjectKind("", "Namespace", False)
NODE = ObjectKind("", "Node", False)
LIMIT_RANGE = ObjectKind("", "LimitRange")
CONFIG_MAP = ObjectKind("", "ConfigMap")
PRIORITY_CLASS = ObjectKind("scheduling.k8s.io", "PriorityClass", False)
RUNTIME_CLASS = ObjectKind("node.k8s.io", "RuntimeClass", False)


@dataclass(eq=False)
class Item:
    """`file` is None for an object from a server. `namespace` is empty for a kind that has none."""

    kind: ObjectKind
    body: dict[str, Any]
    namespace: str = ""
    file: str | None = None
    lines: Mapping[Key, int] = field(default_factory=dict)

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
        return [
            (str(dig(one, "kind")), str(dig(one, "name")))
            for one in self._list("metadata", "ownerReferences")
        ]

    @property
    def is_of_a_run(self) -> bool:
        """Whether the harness made it. A Workload has none of its job's labels, so its owner's name tells."""
        owned = any(name.startswith("mlc-") and is_run_id(name.split("-")[1]) for _, name in self.owners)
        return owned or self.get("metadata", "labels", RUN_LABEL) is not None

    def get(self, *key: str | int, default: Any = None) -> Any:
        return dig(self.body, *key, default=default)

    def at(self, *key: str | int) -> "Spot":
        return Spot(self, key)

    def condition(self, kind: str, status: str = "True") -> dict[str, Any] | None:
        for one in self._list("status", "conditions"):
            if (dig(one, "type"), dig(one, "status")) == (kind, status):
                return dict(one)
        return None

    def _list(self, *key: str) -> list[Any]:
        return found if isinstance(found := self.get(*key), list) else []


@dataclass(frozen=True)
class Spot:
    """A field of an object, whether or not it is set."""

    item: Item
    key: Key = ()

    @property
    def value(self) -> Any:
        return self.item.get(*self.key)

    @property
    def line(self) -> int | None:
        """That of the closest field that the file has."""
        lines, key = self.item.lines, self.key
        return next((lines[key[:n]] for n in range(len(key), -1, -1) if key[:n] in lines), None)

    def at(self, *key: str | int) -> "Spot":
        return Spot(self.item, (*self.key, *key))

    def each(self) -> list["Spot"]:
        """The entries of a list."""
        return [self.at(index) for index in range(len(self.value or []))]

    def __str__(self) -> str:
        place = f"{self.item.file}:{self.line}" if self.item.file else ""
        return ": ".join(filter(None, (place, self.item.title, dotted(self.key))))


class Unplaced(NamedTuple):
    """Something in a folder or a file that cannot be told to be any object."""

    file: str
    line: int
    why: str
    labelled: bool = False  # the label that the reader looks for is in it


class Inventory:
    """`from_files` tells a server, where what is not listed does not exist, from files, which hold a part."""

    def __init__(self, *, from_files: bool) -> None:
        self.from_files = from_files
        self.unread: dict[ObjectKind, str] = {}  # kinds that the server would not list, and its words
        self.ignored: Counter[str] = Counter()
        self.others: list[Item] = []  # from files: of kinds that nothing reads, and yet not to be ignored
        self.unplaced: list[Unplaced] = []
        self._items: dict[ObjectKind, list[Item]] = defaultdict(list)
        self._named: dict[ObjectKind, dict[tuple[str, str], Item]] = {}

    def add(self, item: Item) -> None:
        self._items[item.kind].append(item)
        self._named.pop(item.kind, None)

    def of(self, kind: ObjectKind) -> list[Item]:
        return self._items.get(kind, [])

    def find(self, kind: ObjectKind, name: str, namespace: str = "") -> Item | None:
        if kind not in self._named:
            self._named[kind] = {(item.namespace, item.name): item for item in self.of(kind)}
        return self._named[kind].get((namespace if kind.namespaced else "", name))

    def has(self, kind_name: str, name: str, namespace: str) -> bool:
        return any(self.find(kind, name, namespace) for kind in self._items if kind.name == kind_name)

    def lacks(self, what: str, *kinds: ObjectKind | None) -> str:
        """`kinds` are those among which it was looked for."""
        if any(kind in self.unread for kind in kinds):
            return f"{what} could not be listed"
        return f"{what} {'is not among the files' if self.from_files else 'does not exist'}"

    def __iter__(self) -> Iterator[Item]:
        return (item for items in self._items.values() for item in items)
