"""YAML and JSON as people save them: bounded, without duplicate keys, and with a line for every key."""

import difflib
import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from yaml.constructor import SafeConstructor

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
PARSER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
# Not a date, which stays the text that was typed: models parse it where they expect one.
_TYPED = tuple(f"tag:yaml.org,2002:{name}" for name in ("null", "bool", "int", "float"))
_TOO_DEEP = "exceeded maximum nesting depth"  # as libyaml says, whose look-ahead may get there first
_MERGE = "tag:yaml.org,2002:merge"
_SURROGATE = re.compile(r"(?<=\\u)[dD][89a-fA-F][0-9a-fA-F]{2}")


def closest(word: str, choices: Iterable[str], cutoff: float = 0.75) -> str | None:
    """The choice that `word` is most likely a typo of, whatever its case."""
    folded = {choice.casefold(): choice for choice in choices}
    return next((folded[one] for one in difflib.get_close_matches(word.casefold(), folded, 1, cutoff)), None)


def nearest(word: str, choices: Iterable[str], otherwise: str = "") -> str:
    """A sentence that suggests the closest choice. If none is close it is `otherwise`, or lists them."""
    choices = dict.fromkeys(choices)
    # A guess has to be better to displace advice than to displace a list.
    if meant := closest(word, choices, 0.75 if otherwise else 0.5):
        return f"Did you mean {meant}?"
    return otherwise or f"Choose from: {', '.join(choices)}."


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


@contextmanager
def _yaml_errors(path: str, text: str, max_depth: int) -> Iterator[None]:
    """Turns the parser's errors on this text into usage errors that name the line."""
    try:
        yield
    except yaml.MarkedYAMLError as error:
        # The parser's own message quotes the line, which may hold a credential.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        if error.problem == _TOO_DEEP:
            raise UsageError(f"{path}:{line}: is nested more than {max_depth} levels deep.") from None
        near = "\n".join(text.split("\n")[max(0, line - 2) : line])
        hint = next((f" {advice}" for sign, advice in _PASTED.items() if sign in near), "")
        problem = ", ".join(filter(None, (error.context, error.problem)))
        raise UsageError(f"{path}:{line}: is not valid YAML or JSON: {problem}.{hint}") from None
    except yaml.reader.ReaderError:
        found = yaml.reader.Reader.NON_PRINTABLE.search(text)
        line = text.count("\n", 0, found.start() if found else 0) + 1
        raise UsageError(f"{path}:{line}: holds a control character. Remove it.") from None


def line_of(node: Any) -> int:
    return int(node.start_mark.line) + 1


@dataclass
class Loader:
    """Turns text into nodes, and nodes into data. Keys are always text.

    It counts values over all that it reads, with aliases expanded, which is what bounds an alias bomb.
    With `as_kubectl`, a merge key overrides the keys above it, and tags and templates are let through.
    """

    max_values: int = MAX_VALUES
    max_depth: int = MAX_DEPTH
    as_kubectl: bool = False
    _values: int = 0

    def documents(self, text: str, file: str) -> list[yaml.Node]:
        """Those that are not empty."""
        if re.match(r"\s*[{\[]\s*[\"{]", text):  # JSON is YAML, but for tabs and surrogate pairs
            text = _SURROGATE.sub("fffd", text.replace("\t", " "))
        with _yaml_errors(file, text, self.max_depth):
            depth = 0
            # The composer recurses in C, where too deep a document would end the process.
            for event in yaml.parse(text, PARSER):
                depth += isinstance(event, yaml.CollectionStartEvent)
                depth -= isinstance(event, yaml.CollectionEndEvent)
                if depth > self.max_depth:
                    mark: Any = event.start_mark
                    raise yaml.MarkedYAMLError(problem=_TOO_DEEP, problem_mark=mark)
            return [node for node in yaml.compose_all(text, PARSER) if not node.tag.endswith(":null")]

    def build(self, root: yaml.Node, file: str) -> tuple[Any, dict[Key, int]]:
        lines: dict[Key, int] = {(): line_of(root)}
        return self._value(root, (), file, lines), lines

    def count(self, node: yaml.Node, file: str, depth: int) -> None:
        self._values += 1
        if self._values > self.max_values or depth > self.max_depth:
            limits = f"{self.max_values:,} values or {self.max_depth} levels"
            raise UsageError(f"{file}:{line_of(node)}: expands to more than {limits}. Use fewer aliases.")

    def fields_of(self, node: yaml.Node, file: str, depth: int = 0) -> dict[str, tuple[yaml.Node, yaml.Node]]:
        """Each key and value of a mapping, with its merge keys resolved."""
        found: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        pairs = node.value if isinstance(node, yaml.MappingNode) else []
        for name, value in (
            pairs if self.as_kubectl else sorted(pairs, key=lambda pair: pair[0].tag != _MERGE)
        ):
            if depth:
                self.count(node, file, depth)
            if name.tag == _MERGE:
                for shared in reversed(value.value) if isinstance(value, yaml.SequenceNode) else [value]:
                    if not isinstance(shared, yaml.MappingNode):
                        self._refuse(shared, file, "only a mapping can be merged")
                    self.count(shared, file, depth)
                    found |= self.fields_of(shared, file, depth + 1)
            elif isinstance(name, yaml.ScalarNode):
                found[name.value] = name, value
        return found

    def _refuse(self, node: yaml.Node, file: str, problem: str) -> None:
        if not self.as_kubectl:
            raise UsageError(f"{file}:{line_of(node)}: is not valid YAML or JSON: {problem}.")

    def _value(self, node: yaml.Node, key: Key, file: str, lines: dict[Key, int]) -> Any:
        self.count(node, file, len(key))
        if node.tag not in SafeConstructor.yaml_constructors:
            self._refuse(node, file, f"{node.tag!r} is read as a tag. Put the value in quotes")
        if isinstance(node, yaml.ScalarNode):
            if node.tag in _TYPED:
                with suppress(ValueError, KeyError, IndexError):
                    return SafeConstructor().construct_object(node)
            return node.value
        if isinstance(node, yaml.SequenceNode):
            lines.update({(*key, index): line_of(entry) for index, entry in enumerate(node.value)})
            return [self._value(entry, (*key, index), file, lines) for index, entry in enumerate(node.value)]
        if not all(isinstance(name, yaml.ScalarNode) for name, _ in node.value):
            # YAML reads a template's braces as a mapping that is a key.
            self._refuse(node, file, "a key must be text. If this is a template, render it first")
            return "{{ ... }}"
        own: dict[str, int] = {}
        for name in (name for name, _ in node.value if name.tag != _MERGE):
            if name.value in own:
                fix = "Keep one, or put --- between two objects." if self.as_kubectl else "Keep one."
                twice = f"is given twice, first on line {own[name.value]}. {fix}"
                raise UsageError(f"{file}:{line_of(name)}: {dotted((*key, name.value))}: {twice}")
            own[name.value] = line_of(name)
        data = {}
        for text, (name, value) in self.fields_of(node, file).items():
            if (here := (*key, text)) != ("metadata", "managedFields"):  # most of a dump, and never read
                lines[here] = line_of(name)
                data[text] = self._value(value, here, file, lines)
        return data


def read_document(path: Path, limit: int = MAX_INPUT_BYTES) -> Document:
    text, loader = read_text(path, limit), Loader()
    roots = loader.documents(text, str(path))
    if len(roots) > 1:
        raise UsageError(f"{path}:{line_of(roots[1])}: starts a second document. Keep one.")
    data, lines = loader.build(roots[0], str(path)) if roots else (None, {})
    with suppress(ValueError):  # YAML reads JSON's `1e-6` as text
        data = json.loads(text)
    return Document(path, data, lines)
