"""Keeps a job's environment and arguments out of what the platform says about it, which may quote them."""

import json
import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from harness.core.secrets import MASK, SHORTEST_VALUE
from harness.core.support.nested import mappings

_PRIVATE = re.compile(
    r"(?i)env|.*(envs|envvars|envyaml|args|arguments|command|entrypoint|params|headers|uri)"
)
_SEPARATORS = re.compile(r"""[\s,;&|=:@"'(){}\[\]]+""")
# The server's refusal of an update prints the whole pod, and Ray's of a job ends with its log.
_DUMP = re.compile(r"(\w\.\w{1,40}|Invalid value: ?\[?)\{(?:.*\}|.*)|(last available logs).*", re.DOTALL)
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


@cache
def _is_private(key: str) -> bool:
    return bool(_PRIVATE.fullmatch(key))


def private_values(body: Any, kept: dict[str, Any]) -> set[str]:
    """What an object, as the server has it, passes to its programs. A value that is also kept is no secret."""
    found = mappings(body.get("spec"))
    values = {text for one in found for key in one if _is_private(key) for text in _texts(one[key])}
    parts = {part for value in values for part in _parts(value)}
    shown = mappings([kept.get("metadata"), kept.get("spec")]) if values else ()
    return (values | parts) - {
        "",
        *(text for one in shown for pair in one.items() for text in pair if isinstance(text, str)),
    }


def _parts(value: str) -> Iterator[str]:
    """A program may quote a part of a value alone. The plain words of a script are the platform's words too."""
    is_script = len(value.split()) > 1
    for part in _SEPARATORS.split(value):
        if len(part) >= SHORTEST_VALUE and not (part.startswith("--") or (is_script and part.isalpha())):
            yield part


def mask_messages(kept: dict[str, Any], values: set[str]) -> None:
    """Changes every message in what is kept of an object."""
    for one in mappings(kept.get("status", kept)):
        text = one.get("message")
        if isinstance(text, str) and one.get("type") not in _HARMLESS and one.get("reason") not in _HARMLESS:
            text = _DUMP.sub(lambda found: f"{found[1] or found[2]} …", text)
            for value in sorted(values, key=len, reverse=True):
                if len(value) < SHORTEST_VALUE:  # it would shred ordinary words, so only its quotes tell it
                    text = text.replace(f'"{value}"', f'"{MASK}"')
                else:
                    text = text.replace(value, MASK).replace(
                        json.dumps(value, ensure_ascii=False)[1:-1], MASK
                    )
            one["message"] = text
