"""Keeps a job's environment and arguments out of what the platform says about it, which may quote them."""

import json
import re
from collections.abc import Iterator
from typing import Any

from harness.core.secrets import MASK, SHORTEST_VALUE
from harness.core.support.nested import mappings

_PRIVATE = re.compile(
    r"(?i)env|.*(envs|envvars|envyaml|args|arguments|command|entrypoint|params|headers|uri)"
)
_SEPARATORS = re.compile(r"""[\s,;&|=:@"'(){}\[\]]+""")
# The server's refusal of an update prints the whole pod, and Ray's of a job ends with its log.
_DUMP = re.compile(r"\{.*\}|\{.*|(?<=last available logs).*", re.DOTALL)
# The schedulers' own, which are made of names and amounts.
_HARMLESS = ("QuotaReserved", "PodScheduled", "FailedScheduling")


def _texts(value: Any) -> Iterator[str]:
    """Not the name of a variable, nor that of the Secret which it is taken from."""
    if isinstance(value, dict):
        for key, item in value.items():
            if key not in ("name", "valueFrom"):
                yield from _texts(item)
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)
    elif value is not None:
        yield str(value)


def private_values(body: Any) -> set[str]:
    """What an object, as the server has it, passes to its programs."""
    found = mappings(body.get("spec"))
    return {text for one in found for key in one if _PRIVATE.fullmatch(key) for text in _texts(one[key])}


def mask_messages(kept: dict[str, Any], values: set[str]) -> None:
    """Changes every message in what is kept of an object. A value that is also in its spec is no secret."""
    said = [one for one in mappings(kept.get("status", kept)) if isinstance(one.get("message"), str)]
    for one in said:
        if one.get("type") not in _HARMLESS and one.get("reason") not in _HARMLESS:
            text = _DUMP.sub(" …", one["message"])
            for form in sorted((form for form in _forms(values) if form in text), key=len, reverse=True):
                if form.strip('"') not in _words_of(kept):
                    text = text.replace(form, MASK)
            one["message"] = text


def _forms(values: set[str]) -> Iterator[str]:
    for value in values:
        quoted = json.dumps(value, ensure_ascii=False)
        # A short value would shred ordinary words, so it is known only by its quotes.
        yield from [quoted] * bool(value)
        parts = (value, quoted[1:-1], *_SEPARATORS.split(value))
        yield from (part for part in parts if len(part) >= SHORTEST_VALUE and not part.startswith("--"))


def _words_of(kept: dict[str, Any]) -> set[str]:
    shown = mappings([kept.get(key) for key in ("metadata", "spec", "involvedObject")])
    return {text for one in shown for pair in one.items() for text in pair if isinstance(text, str)}
