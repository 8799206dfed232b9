"""Takes the Nodes out of kubectl's output before the rest is parsed.

They are nearly all of a large dump, and most of each is never read. One that is not laid out as kubectl prints it
stays where it is, and is read as any other object.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

import yaml

from harness.core.support.documents import PARSER
from harness.core.support.nested import dig

Body = dict[str, Any]
# Where a Node starts and ends, what is read of it, and the list of nothing that takes its place.
Found = tuple[int, int, Body, str]

_JSON_NODE = re.compile(r'\{\s*"apiVersion":\s*"v1",\s*"kind":\s*"Node",\s*"metadata"')
_YAML_NODE = re.compile(r"\n(- )?apiVersion: v1\n(  )?kind: Node\n")
_YAML_END = {"": re.compile(r"\n(?:---|\.\.\.)"), "  ": re.compile(r"\n[^ \n]")}
_KEPT = {
    "metadata": ("name", "uid", "labels"),
    "spec": ("taints", "unschedulable"),
    "status": ("allocatable", "capacity", "conditions"),
}
_FLAT = ("labels", "allocatable", "capacity")
_READY = re.compile(r'status: "(\w+)"\n +type: Ready\n')
_IS_PLAIN = re.compile(r"""[\w./-]+:(?: (?:[\w./-]+|"[\w./-]*"))?""")


def cut_down(body: Body) -> Body:
    """A Node with only what decides where a pod can go."""
    kept: Body = {"apiVersion": "v1", "kind": "Node"}
    for block, keys in _KEPT.items():
        if isinstance(written := body.get(block), dict):
            kept[block] = {key: written[key] for key in keys if key in written}
        elif written is not None:
            kept[block] = written  # for the error that names it
    if isinstance(conditions := dig(kept, "status", "conditions"), list):
        ready = (one for one in conditions if dig(one, "type") == "Ready")
        kept["status"]["conditions"] = [{"type": "Ready", "status": one.get("status")} for one in ready]
    return kept


def without_nodes(text: str) -> tuple[str, list[tuple[int, Body]]]:
    """The text with every other line in its place, and each Node with its line."""
    parts, nodes, done, line = [], [], 0, 1
    for start, end, body, nothing in _in_json(text) if re.match(r"\s*[{\[]", text) else _in_yaml(text):
        line += text.count("\n", done, start)
        nodes.append((line, body))
        parts += [text[done:start], nothing, "\n" * (length := text.count("\n", start, end))]
        done, line = end, line + length
    return "".join([*parts, text[done:]]), nodes


def _in_json(text: str) -> Iterator[Found]:
    end, decoder = 0, json.JSONDecoder()
    with suppress(ValueError, RecursionError):  # the YAML parser says what is wrong, and where
        while found := _JSON_NODE.search(text, end):
            body, end = decoder.raw_decode(text, found.start())
            yield found.start(), end, cut_down(body), '{"kind": "List", "items": []}'


def _in_yaml(text: str) -> Iterator[Found]:
    for found in _YAML_NODE.finditer(text):
        indent, start = found[2] or "", found.start() + 1
        starts_a_document = text.endswith("---", 0, found.start())
        if found[1] if indent else not found[1] and starts_a_document:
            after = _YAML_END[indent].search(text, found.end() - 1)
            end = after.start() if after else len(text)
            with suppress(ValueError, yaml.YAMLError):
                body = _yaml_node(f"\n{text[found.end() : end].rstrip()}\n", indent)
                yield start, end, cut_down(body), f"{found[1] or ''}{{kind: List, items: []}}"


def _blocks(text: str, indent: str) -> dict[str, str]:
    """The text of each key at this depth, with all that is under it."""
    before, *pieces = re.split(rf"\n{indent}(?![ \n-]|$)", text)
    blocks = {piece.partition(":")[0]: f"{piece}\n" for piece in pieces}
    heads = (piece.partition("\n")[0] for piece in pieces)
    if before.strip() or len(blocks) < len(pieces) or not all(map(_is_kubectls, heads)):
        raise ValueError
    return blocks


def _is_kubectls(head: str) -> bool:
    """With no anchor, no comment, and no quote that goes on to the next line."""
    return bool(re.fullmatch(r"""\w+:(?: \{\}| \[\]| "[^"]*"| [\w/][^#]*)?""", head))


def _yaml_node(text: str, indent: str) -> Body:
    top, inner = _blocks(text, indent), f"{indent}  "
    if not top.keys() <= _KEPT.keys() or re.search(r"[:-] [&*]\w+(?:\n| [{\[])", text):
        raise ValueError
    body: Body = {}
    for name, block in top.items():
        blocks = _blocks(block.removeprefix(f"{name}:").removeprefix(" {}"), inner)
        body[name] = {key: _value(key, blocks[key], inner) for key in _KEPT[name] if key in blocks}
    return body


def _value(key: str, block: str, indent: str) -> Any:
    if key == "conditions" and (ready := _READY.search(block)):
        return [{"type": "Ready", "status": ready[1]}]
    head, *lines = block.rstrip().split("\n")
    if key in _FLAT and lines and head == f"{key}:":
        flat = dict(_pair(line.removeprefix(f"{indent}  ")) for line in lines)
        if len(flat) < len(lines):
            raise ValueError
        return flat
    return _pair(head)[1] if not lines and _IS_PLAIN.fullmatch(head) else _loaded(indent + block)[key]


@lru_cache(2**16)
def _pair(line: str) -> tuple[str, Any]:
    """Most lines are the same on every node."""
    if not _IS_PLAIN.fullmatch(line):
        raise ValueError
    key, _, text = line.partition(":")
    return key, _loaded(f"value:{text}")["value"]


@lru_cache(2**10)
def _loaded(text: str) -> Any:
    if len(text) > 2**14:
        raise ValueError
    return yaml.load(text, PARSER)
