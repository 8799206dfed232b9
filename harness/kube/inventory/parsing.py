"""A stream of YAML or JSON documents, as data with a line for every field."""

import re
from collections.abc import Iterator
from typing import Any

import yaml
from yaml.constructor import SafeConstructor

from harness.core.errors import UsageError
from harness.core.support.documents import yaml_errors
from harness.core.support.nested import Key, dotted

# The schemas in CRDs, which Helm's output holds, are far deeper than anything that a person writes.
MAX_DEPTH = 200
MAX_VALUES = 2_000_000
_TYPED = tuple(f"tag:yaml.org,2002:{name}" for name in ("null", "bool", "int", "float"))
_MERGE = "tag:yaml.org,2002:merge"
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F][0-9a-fA-F]{2}")


def documents_in(text: str, file: str) -> list[yaml.Node]:
    if re.match(r"\s*[{\[]\s*[\"{]", text):  # JSON is YAML, but for tabs and surrogate pairs
        text = _SURROGATE.sub("?", text.replace("\t", " "))
    with yaml_errors(file, text):
        depth = 0
        # The composer recurses in C, where too deep a document would end the process.
        for event in yaml.parse(text, yaml.CSafeLoader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH:
                raise UsageError(f"{file}:{_line(event)}: is nested more than {MAX_DEPTH} levels deep.")
        return list(yaml.compose_all(text, yaml.CSafeLoader))


def child(node: yaml.Node, name: str) -> yaml.Node | None:
    pairs = node.value if isinstance(node, yaml.MappingNode) else []
    own = next((value for key, value in pairs if key.value == name), None)
    shared = (one for key, value in pairs if key.tag == _MERGE for one in _merged(value))
    return own or next((value for one in shared for key, value in one.value if key.value == name), None)


def _merged(node: yaml.Node) -> Iterator[yaml.MappingNode]:
    for one in node.value if isinstance(node, yaml.SequenceNode) else [node]:
        if isinstance(one, yaml.MappingNode):
            yield one


def _line(thing: Any) -> int:
    return int(thing.start_mark.line) + 1


class DataBuilder:
    """Turns nodes into data. It counts values with aliases expanded, which is what bounds an alias bomb."""

    def __init__(self) -> None:
        self._left = MAX_VALUES
        self._scalars = SafeConstructor()

    def build(self, root: yaml.Node, file: str) -> tuple[Any, dict[Key, int]]:
        lines: dict[Key, int] = {(): _line(root)}
        return self._value(root, (), file, lines), lines

    def spend(self, node: yaml.Node, file: str, depth: int) -> None:
        self._left -= 1
        if self._left < 0 or depth > MAX_DEPTH:
            limits = f"{MAX_VALUES:,} values or {MAX_DEPTH} levels"
            raise UsageError(f"{file}:{_line(node)}: expands to more than {limits}. Use fewer aliases.")

    def _value(self, node: yaml.Node, key: Key, file: str, lines: dict[Key, int], depth: int = 0) -> Any:
        self.spend(node, file, depth)
        if isinstance(node, yaml.ScalarNode):
            try:
                typed = node.tag in _TYPED
                return (
                    SafeConstructor.yaml_constructors[node.tag](self._scalars, node) if typed else node.value
                )
            except (ValueError, KeyError, IndexError):
                return node.value
        if isinstance(node, yaml.SequenceNode):
            lines.update({(*key, index): _line(entry) for index, entry in enumerate(node.value)})
            return [
                self._value(entry, (*key, index), file, lines, depth + 1)
                for index, entry in enumerate(node.value)
            ]
        data: dict[str, Any] = {}
        for name, value in node.value:
            if not isinstance(name, yaml.ScalarNode):
                return "{{ ... }}"  # YAML reads a template's braces as a mapping that is a key
            for shared in reversed(list(_merged(value))) if name.tag == _MERGE else ():
                inherited = self._value(shared, key, file, lines, depth + 1)
                data |= inherited if isinstance(inherited, dict) else {}
        own: dict[str, int] = {}
        for name, value in node.value:
            here = (*key, name.value)
            if name.tag == _MERGE or here == ("metadata", "managedFields"):
                continue
            if name.value in own:
                twice = f"is given twice, first on line {own[name.value]}. Keep one, or put --- between two objects."
                raise UsageError(f"{file}:{_line(name)}: {dotted(here)}: {twice}")
            own[name.value] = lines[here] = _line(name)
            data[name.value] = self._value(value, here, file, lines, depth + 1)
        return data
