"""The user's deployment request file."""

import json
import re
from pathlib import Path
from typing import Any

from harness.core import UsageError
from harness.core.support.documents import Document, placeholders, read_document
from harness.core.support.nested import Key
from harness.core.user_values import conceal_values

# Engines take templates and tokens such as <think>, and keys of their own.
_FREE_FORM = (("runtime", "engineConfig"), ("runtime", "engineEnv"))
_REQUIRED: dict[Key, type] = {
    ("runtime", "engine"): str,
    ("resources", "instanceType"): str,
    ("resources", "gpuCount"): int,
    ("model", "bucket"): str,
    ("model", "path"): str,
    ("autoscaling", "min"): int,
    ("autoscaling", "max"): int,
}
_HOT_LOAD_ENGINE = "dynamo-vllm"


def read_request(path: Path) -> dict[str, Any]:
    """The request in the API's own spelling, with whatever the harness does not know left as it is."""
    document = read_document(path)
    if not isinstance(document.data, dict):
        raise UsageError(f"{path}: must be one deployment request: a mapping with keys such as `runtime`.")
    unfilled = [key for key in placeholders(document.data) if _camel_key(key[:2]) not in _FREE_FORM]
    request: dict[str, Any] = _camel_case(document.data, (), document)
    conceal_values(request)
    problems = [f"{document.where(key)}: still holds a <placeholder>. Fill it in." for key in unfilled]
    problems = problems or [
        f"{document.where(key)}: {problem}"
        for key, kind in _REQUIRED.items()
        if (problem := _normalise(request, key, kind))
    ]
    if problems:
        raise UsageError("\n".join(problems))
    if request["autoscaling"]["min"] > request["autoscaling"]["max"]:
        raise UsageError(f"{document.where(('autoscaling', 'min'))}: is above autoscaling.max. Lower it.")
    if request["runtime"]["engine"] != _HOT_LOAD_ENGINE:
        raise UsageError(f"{document.where(('runtime', 'engine'))}: must be {_HOT_LOAD_ENGINE} to hot-load.")
    if not isinstance(request["runtime"].get("version", ""), str):
        raise UsageError(f"{document.where(('runtime', 'version'))}: must be text. Put it in quotes.")
    try:
        json.dumps(request, allow_nan=False, ensure_ascii=False).encode()
    except (TypeError, ValueError):
        raise UsageError(f"{path}: holds a value that JSON cannot carry. Put it in quotes.") from None
    return request


def _camel_key(key: Key) -> Key:
    return tuple(re.sub(r"_([a-z])", lambda match: match[1].upper(), str(part)) for part in key)


def _camel_case(value: Any, key: Key, document: Document) -> Any:
    """Protobuf's JSON takes `gpu_count` for `gpuCount`, and null for unset."""
    if not isinstance(value, dict) or _camel_key(key) in _FREE_FORM:
        return value
    spelled = {}
    for name, item in value.items():
        (camel,) = _camel_key((name,))
        if camel in spelled:
            raise UsageError(f"{document.where((*key, name))}: is given twice, also as {camel}. Keep one.")
        if item is not None:
            spelled[camel] = _camel_case(item, (*key, name), document)
    return spelled


def _normalise(request: dict[str, Any], key: Key, kind: type) -> str | None:
    """Puts a required value in its plain form, or says what is wrong with it."""
    group, name = map(str, key)
    parent = request.get(group)
    if not isinstance(parent, dict) or name not in parent:
        return "is missing. Add it, or check its spelling."
    text = str(parent[name]).strip()
    if kind is str:
        if not (isinstance(parent[name], str) and text):
            return "must be text that is not empty. Put it in quotes."
        parent[name] = text
    elif re.fullmatch(r"[1-9][0-9]{0,8}(\.0+)?", text):
        parent[name] = int(float(text))
    else:
        return "must be a whole number of at least 1."
    return None
