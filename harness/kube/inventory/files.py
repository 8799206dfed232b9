"""Reads manifests as people have them: folders, many documents a file, Lists and standard input."""

import difflib
import os
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

import yaml

from harness.core.errors import UsageError
from harness.core.support.files import decode_text, read_text
from harness.kube.inventory.fields import TEXT, vet
from harness.kube.inventory.items import Inventory, Item, ObjectKind
from harness.kube.inventory.parsing import DataBuilder, child, documents_in

MAX_BYTES = 16 * 2**20
STANDARD_INPUT = "<stdin>"
_SUFFIXES = (".yaml", ".yml", ".json")
_NO_OBJECT = "other document"


def read_manifests(paths: Sequence[str], kinds: Collection[ObjectKind]) -> Inventory:
    """The objects of these kinds. The others are counted, and nothing in them is read."""
    inventory, texts, size = Inventory(from_files=True), [], 0
    for file, text in _texts(paths):
        if (size := size + len(text)) > MAX_BYTES:
            limit = f"{MAX_BYTES // 2**20} MiB"
            raise UsageError(f"{file}: takes the input past the limit of {limit}. Name fewer folders.")
        texts.append((file, text))
    reader = ManifestReader(inventory, kinds)
    for file, text in texts:
        reader.read(text, file)
    return inventory


def _texts(paths: Sequence[str]) -> Iterator[tuple[str, str]]:
    seen: set[str] = set()
    for given in dict.fromkeys(paths):
        if given == "-":
            yield STANDARD_INPUT, decode_text(sys.stdin.buffer.read(MAX_BYTES + 1), STANDARD_INPUT, MAX_BYTES)
            continue
        for file in _files_under(Path(given)) if Path(given).is_dir() else [Path(given)]:
            if (real := os.path.realpath(file)) not in seen:
                seen.add(real)
                yield file.as_posix(), read_text(file, MAX_BYTES)


def _files_under(folder: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise UsageError(f"{error.filename}: cannot be read: {error.strerror}.")

    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        wanted = (
            name for name in sorted(names) if name.lower().endswith(_SUFFIXES) and not name.startswith(".")
        )
        yield from (Path(parent, name) for name in wanted)


def _text(node: yaml.Node, name: str) -> str:
    found = child(node, name)
    return found.value if isinstance(found, yaml.ScalarNode) else ""


def _close(word: str, choices: Iterable[str]) -> str | None:
    folded = {choice.casefold(): choice for choice in choices}
    return next(
        (folded[one] for one in difflib.get_close_matches(word.strip().casefold(), folded, 1, 0.88)), None
    )


class ManifestReader:
    def __init__(self, inventory: Inventory, kinds: Collection[ObjectKind]) -> None:
        self._inventory = inventory
        self._kinds = {(kind.group, kind.name): kind for kind in kinds}
        self._builder = DataBuilder()

    def read(self, text: str, file: str) -> None:
        for document in documents_in(text, file):
            self._take(document, file)

    def _take(self, node: yaml.Node, file: str, implied: tuple[str, str] = ("", ""), depth: int = 0) -> None:
        self._builder.spend(node, file, depth)
        if isinstance(node, yaml.ScalarNode) and node.tag.endswith(":null"):
            return
        version, name = _text(node, "apiVersion") or implied[0], _text(node, "kind") or implied[1]
        entries = child(node, "items") if name.endswith("List") else node
        if isinstance(entries, yaml.SequenceNode):
            # The server's own listings name the kind once, on the list.
            shared = (version, name.removesuffix("List")) if name != "List" else ("", "")
            for entry in entries.value:
                self._take(entry, file, shared, depth + 1)
        elif kind := self._kinds.get((version.rpartition("/")[0], name) if version else ("?", "")):
            body, lines = self._builder.build(node, file)
            if not isinstance(body, dict):
                raise UsageError(f"{file}:{lines[()]}: holds a template. Render it first.")
            item = Item(kind, body | {"apiVersion": version, "kind": name}, file=file, lines=lines)
            vet(item.at("metadata"), {"namespace": TEXT} if kind.namespaced else {})
            item.namespace = item.get("metadata", "namespace", default="") if kind.namespaced else ""
            self._inventory.add(item)
        else:
            self._refuse_near_miss(f"{file}:{node.start_mark.line + 1}", version, name)
            self._inventory.ignored[name or _NO_OBJECT] += 1

    def _refuse_near_miss(self, place: str, version: str, name: str) -> None:
        """An object that a typo hides would otherwise be passed over in silence."""
        group = version.rpartition("/")[0] or version
        groups = [known for known, kind in self._kinds if kind == name]
        siblings = [kind for known, kind in self._kinds if known and known == group]
        if groups and not version:
            raise UsageError(f"{place}: this {name} has no apiVersion. Add it.")
        if meant := _close(group, filter(None, groups)):
            raise UsageError(
                f"{place}: apiVersion: no {name} is in {version}. Did you mean {meant}/<version>?"
            )
        if siblings and not name:
            raise UsageError(f"{place}: this object of {version} has no kind. Add it.")
        if meant := _close(name, siblings):
            raise UsageError(f"{place}: kind: {group} has no {name}. Did you mean {meant}?")
