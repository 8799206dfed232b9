"""A stream of YAML or JSON documents, as data with a line for every field."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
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
_NEXT_OBJECT = re.compile(r"\s*(?=\{)")


def documents_in(text: str, file: str) -> list[yaml.Node]:
    if re.match(r"\s*[{\[]\s*[\"{]", text):  # JSON is YAML, but for tabs and surrogate pairs
        text = _as_one_document(_SURROGATE.sub("?", text.replace("\t", " ")))
    with yaml_errors(file, text):
        depth = 0
        # The composer recurses in C, where too deep a document would end the process.
        for event in yaml.parse(text, yaml.CSafeLoader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH:
                raise UsageError(f"{file}:{_line(event)}: is nested more than {MAX_DEPTH} levels deep.")
        return list(yaml.compose_all(text, yaml.CSafeLoader))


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


def has_key(root: yaml.Node, name: str) -> bool:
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


def _merged(node: yaml.Node) -> Iterator[yaml.MappingNode]:
    for one in node.value if isinstance(node, yaml.SequenceNode) else [node]:
        if isinstance(one, yaml.MappingNode):
            yield one


def _line(entry: Any) -> int:
    return int(entry.start_mark.line) + 1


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

    def fields_of(self, node: yaml.Node, file: str, depth: int = 0) -> dict[str, tuple[yaml.Node, yaml.Node]]:
        """Each key and value of a mapping. As in kubectl, a merge key overrides the keys above it."""
        found: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        for name, value in node.value if isinstance(node, yaml.MappingNode) else ():
            if depth:
                self.spend(node, file, depth)
            if name.tag == _MERGE:
                for shared in reversed(list(_merged(value))):
                    self.spend(shared, file, depth)
                    found |= self.fields_of(shared, file, depth + 1)
            elif isinstance(name, yaml.ScalarNode):
                found[name.value] = name, value
        return found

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
        if not all(isinstance(name, yaml.ScalarNode) for name, _ in node.value):
            return "{{ ... }}"  # YAML reads a template's braces as a mapping that is a key
        own: dict[str, int] = {}
        for name in (name for name, _ in node.value if name.tag != _MERGE):
            if name.value in own:
                twice = f"is given twice, first on line {own[name.value]}. Keep one, or put --- between two objects."
                raise UsageError(f"{file}:{_line(name)}: {dotted((*key, name.value))}: {twice}")
            own[name.value] = _line(name)
        data = {}
        for text, (name, value) in self.fields_of(node, file).items():
            if (here := (*key, text)) != ("metadata", "managedFields"):
                lines[here] = _line(name)
                data[text] = self._value(value, here, file, lines, depth + 1)
        return data
