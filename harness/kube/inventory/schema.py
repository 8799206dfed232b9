"""Checks that the fields which will be read have the right types, so that no rule has to.

A schema is a dict of schemas (the key `*` stands for any key, and `!` after one requires it), a list of one
schema, or one of the constants here. Fields that it does not name are not looked at.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any

from harness.core.errors import UsageError
from harness.kube.inventory.amounts import amount_of
from harness.kube.inventory.objects import FieldRef

TEXT, AMOUNT, INTEGER, COUNT, FLAG, SHARE, ANYTHING = (
    "text", "a quantity such as 2, 500m or 16Gi", "a whole number", "a whole number, 0 or more",
    "true or false", "a count or a percentage", "anything",
)  # fmt: skip
FACTOR = "a quantity such as 2, 500m or -1024"
PLACEHOLDER = re.compile(r"<[A-Za-z][^<>\n]*>|\{\{.*\}\}|\$\{[^}\n]*\}|\$\(?[A-Z_][A-Z_0-9]*\)?")
_PLACEHOLDER_START = re.compile(r"[<{$]")

LABELS = {"*": TEXT}
AMOUNTS = {"*": AMOUNT}
REQUIREMENTS = [{"key!": TEXT, "operator!": TEXT, "values": [TEXT]}]
SELECTOR = {"matchLabels": LABELS, "matchExpressions": REQUIREMENTS}
TOLERATIONS = [{"key": TEXT, "operator": TEXT, "value": TEXT, "effect": TEXT}]
TAINTS = [{"key!": TEXT, "value": TEXT, "effect!": TEXT, "timeAdded": ANYTHING}]


class OneOf(tuple[str, ...]):
    """Text. Another than these is no usage error, since the server's refusal is a finding."""


def _is_amount(value: Any, *, signed: bool = False) -> bool:
    try:
        return amount_of(value) >= 0 or signed
    except ValueError:
        return False


_HOLDS: dict[str, Callable[[Any], object]] = {
    TEXT: lambda value: isinstance(value, str),
    AMOUNT: _is_amount,
    FACTOR: lambda value: _is_amount(value, signed=True),
    INTEGER: lambda value: type(value) is int and abs(value) < 2**31,
    COUNT: lambda value: type(value) is int and 0 <= value < 2**31,
    FLAG: lambda value: isinstance(value, bool),
    SHARE: lambda value: re.fullmatch(r"[0-9]{1,9}%?", str(value)),
}


def whole_number(text: object) -> int:
    """From an annotation, and 0 if it holds none."""
    return int(text) if isinstance(text, str) and re.fullmatch(r"\+?[0-9]{1,9}", text) else 0


def validate(ref: FieldRef, schema: Any) -> Any:
    """The field's value, or a usage error that names its file and line."""
    value = ref.value
    if value is None or schema == ANYTHING or (schema is LABELS and _are_plain_labels(value)):
        return value
    schema = TEXT if isinstance(schema, OneOf) else schema
    if isinstance(value, str) and (found := PLACEHOLDER.search(value)):
        fix = "Fill it in, or render the template first."
        raise UsageError(f"{ref}: holds the placeholder {found[0][:60]}. {fix}")
    if isinstance(schema, str):
        if not _HOLDS[schema](value):
            quote = " Put it in quotes." if schema == TEXT and not isinstance(value, dict | list) else ""
            raise UsageError(f"{ref}: must be {schema}, not {_said(value)}.{quote}")
    elif not isinstance(value, type(schema)):
        fix = "Check the indentation and the dashes."
        raise UsageError(f"{ref}: must be {_said(schema)}, not {_said(value)}. {fix}")
    elif isinstance(schema, list):
        for entry in ref.each():
            if entry.value is None:
                raise UsageError(f"{entry}: is empty. Remove its dash.")
            validate(entry, schema[0])
    else:
        for key, inner in schema.items():
            if key.endswith("!") and value.get(key[:-1]) is None:
                raise UsageError(f"{ref}: has no {key[:-1]}. Add it.")
            for name in value if key == "*" else [key.rstrip("!")]:
                if key == "*" and PLACEHOLDER.search(name):
                    raise UsageError(f"{ref.at(name)}: is a placeholder. Fill it in.")
                if value.get(name) is not None:
                    validate(ref.at(name), inner)
    return value


def _are_plain_labels(value: Any) -> bool:
    """One look at them all, since a large cluster's nodes have half a million."""
    try:
        return not _PLACEHOLDER_START.search("".join(value) + "".join(value.values()))
    except (TypeError, AttributeError):
        return False


def other_choices(ref: FieldRef, schema: Any) -> Iterator[tuple[FieldRef, OneOf]]:
    """Each field of a validated value that holds none of its choices."""
    if isinstance(schema, OneOf):
        yield from [(ref, schema)] if ref.value not in schema else []
    elif isinstance(schema, list):
        for entry in ref.each():
            yield from other_choices(entry, schema[0])
    elif isinstance(schema, dict):
        for key, inner in schema.items():
            if (field := ref.at(key.rstrip("!"))).value not in (None, ""):
                yield from other_choices(field, inner)


def unknown_fields(ref: FieldRef, schema: Any) -> Iterator[tuple[FieldRef, list[str]]]:
    """Each field that a validated value has and its schema does not name, with those that it does."""
    if isinstance(schema, list):
        for entry in ref.each():
            yield from unknown_fields(entry, schema[0])
    elif isinstance(schema, dict) and "*" not in schema:
        known = {key.rstrip("!"): inner for key, inner in schema.items()}
        for key in ref.value or {}:
            if key in known:
                yield from unknown_fields(ref.at(key), known[key])
            else:
                yield ref.at(key), list(known)


def known_part(value: Any, schema: Any) -> Any:
    """A copy of a validated value with only the fields that its schema names."""
    if isinstance(schema, list):
        return [known_part(entry, schema[0]) for entry in value]
    if isinstance(schema, dict) and "*" not in schema:
        known = {key.rstrip("!"): inner for key, inner in schema.items()}
        given = (key for key in value if key in known and value[key] is not None)
        return {key: known_part(value[key], known[key]) for key in given}
    return value


def _said(value: Any) -> str:
    if isinstance(value, dict | list):
        return "a mapping" if isinstance(value, dict) else "a list"
    return repr(value)[:60]
