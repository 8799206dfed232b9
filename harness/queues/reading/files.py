"""Reads manifests as people have them: folders, many documents a file, Lists and standard input."""

import json
import os
import re
import sys
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import yaml

from harness.core.errors import UsageError
from harness.core.support.documents import Loader, closest, line_of
from harness.core.support.files import decode_text, read_text
from harness.kube.inventory.helm import Charts, Template
from harness.kube.inventory.objects import NODE, GroupKind, Inventory, KubeObject, Unplaced
from harness.kube.inventory.schema import TEXT, validate
from harness.queues.reading.node_dumps import cut_down, without_nodes

MAX_BYTES = 512 * 2**20
MAX_BYTES_BESIDES_NODES = 64 * 2**20
STANDARD_INPUT = "<stdin>"
_SUFFIXES = (".yaml", ".yml", ".json")
_NEXT_OBJECT = re.compile(r"\s*(?=\{)")
_WORD = re.compile(r"[A-Z][a-z0-9]+|[A-Z]+(?![a-z])")


def read_manifests(
    paths: Sequence[str], kinds: Collection[GroupKind], label: str, other_kinds: Collection[GroupKind]
) -> Inventory:
    """The objects of these kinds. `others` gets those of `other_kinds`, and any that has the label in it.

    The rest are counted, and nothing in them is read.
    """
    inventory, texts, size, rest = Inventory(from_files=True), [], 0, 0
    for file, whole in _texts(paths, inventory.unplaced):
        _refuse_over(size := size + len(whole), MAX_BYTES, file, "the input")
        text, nodes = without_nodes(whole) if NODE in kinds else (whole, [])
        _refuse_over(
            rest := rest + len(text), MAX_BYTES_BESIDES_NODES, file, "the input, besides kubectl's Nodes,"
        )
        texts.append((file, text, nodes))
    reader = ManifestReader(inventory, kinds, label, other_kinds)
    for file, text, nodes in texts:
        for line, body in nodes:
            inventory.add(KubeObject(NODE, body, file=file, lines={(): line}))
        reader.read(text, file)
    return inventory


def _refuse_over(size: int, limit: int, file: str, what: str) -> None:
    if size > limit:
        raise UsageError(
            f"{file}: takes {what} past the limit of {limit // 2**20} MiB. Name fewer folders, leave Pods and Events "
            "out of a dump, or give one Node of each pool with --autoscaled."
        )


def _texts(paths: Sequence[str], unplaced: list[Unplaced]) -> Iterator[tuple[str, str]]:
    seen: set[str] = set()
    for given in dict.fromkeys(paths):
        if given == "-":
            _refuse_over(
                len(raw := sys.stdin.buffer.read(MAX_BYTES + 1)), MAX_BYTES, STANDARD_INPUT, "the input"
            )
            yield STANDARD_INPUT, decode_text(raw, STANDARD_INPUT, MAX_BYTES)
            continue
        for file in _files_under(Path(given), seen, unplaced) if Path(given).is_dir() else [Path(given)]:
            if _is_new(file, seen):
                with suppress(OSError):  # reading it says what is wrong
                    _refuse_over(file.stat().st_size, MAX_BYTES, file.as_posix(), "the input")
                yield file.as_posix(), read_text(file, MAX_BYTES)


def _is_new(path: Path, seen: set[str]) -> bool:
    """Links may lead to one place twice, or round in a circle."""
    new = (real := os.path.realpath(path)) not in seen
    seen.add(real)
    return new


def _files_under(folder: Path, seen: set[str], unplaced: list[Unplaced]) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise UsageError(f"{error.filename}: cannot be read: {error.strerror}.")

    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        folders[:] = [
            name for name in sorted(folders) if not name.startswith(".") and _is_new(Path(parent, name), seen)
        ]
        for path in (Path(parent, name) for name in sorted(names) if not name.startswith(".")):
            if path.name.lower().endswith(_SUFFIXES):
                yield path
            elif path.is_symlink() and not path.exists():
                unplaced.append(Unplaced(path.as_posix(), 1, "It is a link that leads nowhere."))


def _as_one_document(text: str) -> str:
    """JSON objects one after another, as `jq` prints them, become an array with every line in its place."""
    starts, end = [], 0
    with suppress(ValueError, RecursionError):  # the YAML parser says what is wrong, and where
        while gap := _NEXT_OBJECT.match(text, end):
            starts.append(gap.end())
            end = json.JSONDecoder().raw_decode(text, gap.end())[1]
    if len(starts) < 2:
        return text
    parts = (text[start:stop] for start, stop in zip([0, *starts[1:]], [*starts[1:], None], strict=True))
    return f"[{','.join(parts)}\n]"


def _has_key(root: yaml.Node, name: str) -> bool:
    """At any depth. Aliases are not expanded, so each node is looked at once."""
    pending, seen = [root], set()
    while pending:
        if (node := pending.pop()) not in seen and isinstance(node, yaml.CollectionNode):
            seen.add(node)
            if isinstance(node, yaml.SequenceNode):
                pending += node.value
            elif any(key.value == name for key, _ in node.value):
                return True
            else:
                pending += [value for _, value in node.value]
    return False


class ManifestReader:
    def __init__(
        self,
        inventory: Inventory,
        kinds: Collection[GroupKind],
        label: str = "",
        other_kinds: Collection[GroupKind] = (),
    ) -> None:
        self._inventory, self._label, self._other_kinds = inventory, label, other_kinds
        self._kinds = {(kind.group, kind.name): kind for kind in kinds}
        # The schemas in CRDs, which Helm's output holds, are far deeper than anything that a person writes.
        self._loader = Loader(max_values=2_000_000, max_depth=200, as_kubectl=True)
        self._charts = Charts()
        self._sources: list[tuple[int, Template | None]] = []

    def read(self, text: str, file: str) -> None:
        self._loader.max_values += len(text) // 4  # the limit is on what aliases add
        self._sources = [(0, None), *self._charts.sources(text)]
        for document in self._loader.documents(_as_one_document(text), file):
            self._take(document, file)

    def _take(self, node: yaml.Node, file: str, implied: tuple[str, str] = ("", ""), depth: int = 0) -> None:
        self._loader.count(node, file, depth)
        if isinstance(node, yaml.ScalarNode) and node.tag.endswith(":null"):
            return
        fields = {key: value for key, (_, value) in self._loader.fields_of(node, file).items()}
        texts = {key: value.value for key, value in fields.items() if isinstance(value, yaml.ScalarNode)}
        version, name = texts.get("apiVersion") or implied[0], texts.get("kind") or implied[1]
        entries = fields.get("items") if name.endswith("List") else node
        if isinstance(entries, yaml.SequenceNode):
            # The server's own listings name the kind once, on the list.
            shared = (version, name.removesuffix("List")) if name != "List" else ("", "")
            for entry in entries.value:
                self._take(entry, file, shared, depth + 1)
        elif kind := self._kinds.get((version.rpartition("/")[0], name) if version else ("?", "")):
            self._keep(node, file, kind, version, self._inventory.add)
        else:
            self._take_other(node, file, version, name)

    def _take_other(self, node: yaml.Node, file: str, version: str, name: str) -> None:
        inventory, line = self._inventory, line_of(node)
        self._refuse_near_miss(f"{file}:{line}", version, name)
        kind, labelled = GroupKind(version.rpartition("/")[0], name), _has_key(node, self._label)
        if not (version and name):
            why = f"It has no {'apiVersion' if name else 'kind'}, so it is no Kubernetes object."
            inventory.unplaced.append(Unplaced(file, line, why, labelled))
            inventory.ignored[name or "other document"] += 1
        elif labelled or kind in self._other_kinds:
            self._keep(node, file, kind, version, inventory.others.append)
        else:
            inventory.ignored[name] += 1

    def _keep(
        self, node: yaml.Node, file: str, kind: GroupKind, version: str, add: Callable[[KubeObject], None]
    ) -> None:
        body, lines = self._loader.build(node, file)
        if not isinstance(body, dict):
            raise UsageError(f"{file}:{lines[()]}: holds a template. Render it first.")
        body = cut_down(body) if kind == NODE else body | {"apiVersion": version, "kind": kind.name}
        template = self._sources[bisect_right(self._sources, lines[()], key=lambda source: source[0]) - 1][1]
        obj = KubeObject(kind, body, file=file, lines=lines, template=template)
        validate(obj.at("metadata"), {"namespace": TEXT} if kind.namespaced else {})
        obj.namespace = obj.get("metadata", "namespace", default="") if kind.namespaced else ""
        if obj.is_of_a_run:
            self._inventory.ignored[f"{kind.name} of mlconform's own runs"] += 1
        else:
            add(obj)

    def _refuse_near_miss(self, place: str, version: str, name: str) -> None:
        """An object that a typo hides would otherwise be passed over in silence."""
        for key, text in (("apiVersion", version), ("kind", name)):
            if version and not text.isascii():
                raise UsageError(f"{place}: {key}: {text!r} is not in plain letters. Type it again in ASCII.")
        group = version.rpartition("/")[0] or version
        groups = [known for known, kind in self._kinds if kind == name]
        siblings = [kind for known, kind in self._kinds if version and known == version.rpartition("/")[0]]
        if groups and not version:
            raise UsageError(f"{place}: this {name} has no apiVersion. Add it.")
        if meant := closest(group.strip(), filter(None, groups), 0.88):
            hint = f"Did you mean {meant}/<version>?"
            raise UsageError(f"{place}: apiVersion: no {name} is in {version}. {hint}")
        if siblings and not name and "/" in version:
            raise UsageError(f"{place}: this object of {version} has no kind. Add it.")
        # A whole word more makes another kind, as in LLMInferenceService.
        alike = [kind for kind in siblings if not set(_WORD.findall(kind)) < set(_WORD.findall(name))]
        if meant := closest(name.strip(), alike, 0.88):
            raise UsageError(f"{place}: kind: {version} has no {name}. Did you mean {meant}?")
