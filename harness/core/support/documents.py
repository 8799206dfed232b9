"""YAML and JSON as people save them: bounded, without duplicate keys, and with a line for every key."""

import difflib
import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from harness.core.errors import UsageError
from harness.core.support.files import MAX_INPUT_BYTES, read_text
from harness.core.support.nested import Key, dotted, leaves

MAX_DEPTH = 40
MAX_VALUES = 100_000
# Not a pattern's named group, a mail address or a URL.
_PLACEHOLDER = re.compile(r"(?<!\(\?P)(?<!\(\?)<(?!\w+://)[A-Za-z][^<>\n@]*>")
_PASTED = {
    "\t": "Indent with spaces, not tabs.",
    "\xa0": "There is a no-break space here or on the line before; type an ordinary one.",
    "```": "Remove the Markdown fence.",
    "{{": "If this is a template, render it first.",
}


def nearest(word: str, choices: Iterable[str]) -> str:
    """A sentence that suggests the closest choice, or lists them if none is close."""
    by_folded = {choice.casefold(): choice for choice in choices}
    if close := difflib.get_close_matches(word.casefold(), by_folded, n=1, cutoff=0.5):
        return f"Did you mean {by_folded[close[0]]}?"
    return f"Choose from: {', '.join(by_folded.values())}."


def placeholders(data: Any, is_free_text: Callable[[Key], bool] = lambda key: False) -> Iterator[Key]:
    """Where a `<placeholder>` was left unfilled.

    Free text may hold a model's `<pad>`, so there only a value that is all `<several words>` counts.
    """
    for key, value in leaves(data):
        found = _PLACEHOLDER.search(value) if isinstance(value, str) else None
        if found and (not is_free_text(key) or (found[0] == value.strip() and " " in found[0])):
            yield key


@dataclass(frozen=True)
class Document:
    path: Path
    data: Any
    lines: dict[Key, int]

    def where(self, key: Key) -> str:
        """`file:line: dotted.key`, with the line of the closest key that the file has."""
        line = next((self.lines[key[:n]] for n in range(len(key), 0, -1) if key[:n] in self.lines), 1)
        return f"{self.path}:{line}" + (f": {dotted(key)}" if key else "")


class _Loader(yaml.SafeLoader):
    """Counts nesting while it composes, before Python's own recursion limit is near."""

    depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            problem = f"nested more than {MAX_DEPTH} levels deep"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=self.get_mark())
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node


# A date stays the text that was typed: models parse it where they expect one.
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)


def _index(path: Path, root: yaml.Node) -> dict[Key, int]:
    """Walks the document with aliases expanded, which is what bounds an alias bomb."""
    lines: dict[Key, int] = {}
    pending: list[tuple[Key, yaml.Node]] = [((), root)]
    visited = 0
    while pending:
        key, node = pending.pop()
        visited += 1
        if visited > MAX_VALUES or len(key) > MAX_DEPTH:
            limits = f"{MAX_VALUES:,} values or {MAX_DEPTH} levels"
            raise UsageError(f"{path}: expands to more than {limits}. Use fewer aliases.")
        children: list[tuple[Any, yaml.Node, yaml.Node]] = []
        if isinstance(node, yaml.MappingNode):
            children = [(str(name.value), name, value) for name, value in node.value]
        elif isinstance(node, yaml.SequenceNode):
            children = [(position, item, item) for position, item in enumerate(node.value)]
        for part, start, child in children:
            here, line = (*key, part), start.start_mark.line + 1
            if here in lines:
                twice = f"is given twice, first on line {lines[here]}. Keep one."
                raise UsageError(f"{path}:{line}: {dotted(here)}: {twice}")
            lines[here] = line
            pending.append((here, child))
    return lines


def _as_json(text: str) -> Any:
    """JSON is almost YAML, but for tabs, `1e-6` and surrogate pairs, so JSON is read as JSON."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


@contextmanager
def yaml_errors(path: Path | str, text: str) -> Iterator[None]:
    """Turns the parser's errors on this text into usage errors that name the line."""
    try:
        yield
    except yaml.MarkedYAMLError as error:
        # The parser's own message quotes the line, which may hold a credential.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        near = "\n".join(text.split("\n")[max(0, line - 2) : line])
        hint = next((f" {advice}" for sign, advice in _PASTED.items() if sign in near), "")
        problem = ", ".join(filter(None, (error.context, error.problem)))
        raise UsageError(f"{path}:{line}: is not valid YAML or JSON: {problem}.{hint}") from None
    except yaml.reader.ReaderError:
        found = yaml.reader.Reader.NON_PRINTABLE.search(text)
        line = text.count("\n", 0, found.start() if found else 0) + 1
        raise UsageError(f"{path}:{line}: holds a control character. Remove it.") from None
    except ValueError as error:
        raise UsageError(f"{path}: holds a value that cannot be read: {error}.") from None


def read_document(path: Path, limit: int = MAX_INPUT_BYTES) -> Document:
    text = read_text(path, limit)
    as_json = _as_json(text)
    with yaml_errors(path, text):
        loader = _Loader(text if as_json is None else text.replace("\t", " "))
        root = loader.get_single_node()
        if root is None:
            return Document(path, None, {})
        lines = _index(path, root)
        data = loader.construct_document(root) if as_json is None else as_json
    return Document(path, data, lines)
