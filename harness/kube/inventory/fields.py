"""Checks that the fields which will be read have the right form, so that no rule has to.

A form is a dict of forms (the key `*` stands for any key, and `!` after one requires it), a list of one
form, or one of the constants here. Fields that it does not name are not looked at.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any

from harness.core.errors import UsageError
from harness.kube.inventory.amounts import amount_of
from harness.kube.inventory.items import Spot

TEXT, AMOUNT, INTEGER, COUNT, FLAG, SHARE, ANYTHING = (
    "text", "a quantity such as 2, 500m or 16Gi", "a whole number", "a whole number, 0 or more",
    "true or false", "a count or a percentage", "anything",
)  # fmt: skip
FACTOR = "a quantity such as 2, 500m or -1024"
PLACEHOLDER = re.compile(r"<[A-Za-z][^<>\n]*>|\{\{.*\}\}|\$\{[^}\n]*\}|\$\(?[A-Z_][A-Z_0-9]*\)?")

LABELS = {"*": TEXT}
AMOUNTS = {"*": AMOUNT}
REQUIREMENTS = [{"key!": TEXT, "operator!": TEXT, "values": [TEXT]}]
SELECTOR = {"matchLabels": LABELS, "matchExpressions": REQUIREMENTS}
TOLERATIONS = [{"key": TEXT, "operator": TEXT, "value": TEXT, "effect": TEXT}]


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


def vet(spot: Spot, form: Any) -> Any:
    """The field's value, or a usage error that names its file and line."""
    value = spot.value
    if value is None or form == ANYTHING:
        return value
    if isinstance(value, str) and (found := PLACEHOLDER.search(value)):
        raise UsageError(
            f"{spot}: holds the placeholder {found[0][:60]}. Fill it in, or render the template first."
        )
    if isinstance(form, str):
        if not _HOLDS[form](value):
            quote = " Put it in quotes." if form == TEXT and not isinstance(value, dict | list) else ""
            raise UsageError(f"{spot}: must be {form}, not {_said(value)}.{quote}")
    elif not isinstance(value, type(form)):
        raise UsageError(
            f"{spot}: must be {_said(form)}, not {_said(value)}. Check the indentation and the dashes."
        )
    elif isinstance(form, list):
        for entry in spot.each():
            if entry.value is None:
                raise UsageError(f"{entry}: is empty. Remove its dash.")
            vet(entry, form[0])
    else:
        for key, inner in form.items():
            if key.endswith("!") and value.get(key[:-1]) is None:
                raise UsageError(f"{spot}: has no {key[:-1]}. Add it.")
            for name in value if key == "*" else [key.rstrip("!")]:
                if key == "*" and PLACEHOLDER.search(name):
                    raise UsageError(f"{spot.at(name)}: is a placeholder. Fill it in.")
                vet(spot.at(name), inner)
    return value


def unknown_fields(spot: Spot, form: Any) -> Iterator[tuple[Spot, list[str]]]:
    """Each field that a vetted value has and its form does not name, with those that it does."""
    if isinstance(form, list):
        for entry in spot.each():
            yield from unknown_fields(entry, form[0])
    elif isinstance(form, dict) and "*" not in form:
        known = {key.rstrip("!"): inner for key, inner in form.items()}
        for key in spot.value or {}:
            if key in known:
                yield from unknown_fields(spot.at(key), known[key])
            else:
                yield spot.at(key), list(known)


def known_part(value: Any, form: Any) -> Any:
    """A copy of a vetted value with only the fields that its form names."""
    if isinstance(form, list):
        return [known_part(entry, form[0]) for entry in value]
    if isinstance(form, dict) and "*" not in form:
        known = {key.rstrip("!"): inner for key, inner in form.items()}
        return {
            key: known_part(inner, known[key])
            for key, inner in value.items()
            if key in known and inner is not None
        }
    return value


def _said(value: Any) -> str:
    return (
        "a mapping" if isinstance(value, dict) else "a list" if isinstance(value, list) else repr(value)[:60]
    )
