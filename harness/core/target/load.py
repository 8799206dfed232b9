"""Reads a target file, and explains what is wrong with a bad one."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from harness.core.errors import UsageError
from harness.core.support.documents import Document, nearest, placeholders, read_document
from harness.core.support.nested import Key
from harness.core.target.extensible import extended
from harness.core.target.fields import NAME_PATTERN
from harness.core.target.model import Target
from harness.core.target.overrides import names_a_cluster, override

M = TypeVar("M", bound=BaseModel)
# The keys whose values are prose, or another program's input.
_FREE_TEXT = re.compile(
    r"(\w+_)?(command|pattern|script)|args|env|patches|annotations|options|extra_body|cli"
    r"|prompt|answer|notes|stand_ins|reason|step|symptom"
)


def _is_free_text(key: Key) -> bool:
    return any(_FREE_TEXT.fullmatch(str(part)) for part in key)


def load_target(path: Path | None, context: str | None = None) -> Target:
    """The target in a file, under the environment's overrides. With no file, a cluster named by flag."""
    document = read_document(path) if path else Document(Path("the command line"), {}, {})
    data = document.data
    if not isinstance(data, dict):
        raise UsageError(
            f"{path}: must be a mapping with a key such as `cluster:`. `mlconform init` writes one."
        )
    if unfilled := [
        f"{document.where(key)}: still holds a <placeholder>. Fill it in."
        for key in placeholders(data, _is_free_text)
    ]:
        raise UsageError("\n".join(unfilled))
    sources: dict[str, str] = {}
    if data.get("lab") is not True:
        if names_a_cluster(context) and data.get("cluster") is None:
            data["cluster"] = {}
        if isinstance(data.get("cluster"), dict):
            sources = override(data["cluster"], context)
    if data.get("name") is None:
        data["name"] = path.stem if path else data["cluster"].get("context")
    try:
        target = extended(Target).model_validate(
            data, context={"folder": path.absolute().parent if path else Path.cwd()}
        )
    except ValidationError as error:
        raise UsageError(
            "\n".join(_explain(problem, document, Target, sources) for problem in error.errors())
        ) from None
    target._file = path.absolute() if path else None
    return target


def validated(model: type[M], document: Document) -> M:
    """Any other file of the user's as a model, with its mistakes explained as a target's are."""
    try:
        return model.model_validate(document.data)
    except ValidationError as error:
        problems = (_explain(problem, document, model, {}) for problem in error.errors()[:20])
        raise UsageError("\n".join(problems)) from None


def _explain(
    problem: ErrorDetails, document: Document, model: type[BaseModel], sources: dict[str, str]
) -> str:
    """One line. It never quotes a free-form value, which may be a secret put in the wrong place."""
    key: Key = problem["loc"]
    overridden = sources.get(str(key[1])) if len(key) > 1 and key[0] == "cluster" else None
    match problem["type"]:
        case "extra_forbidden":
            what = f"is not a known key. {nearest(str(key[-1]), _keys_at(model, key[:-1]))}"
        case "missing":
            what = "is missing. Add it."
        case "model_type" | "dict_type":
            what = "must be a mapping. Put its keys on indented lines below it."
        case "string_pattern_mismatch" if problem.get("ctx", {}).get("pattern") == NAME_PATTERN:
            what = "must be a Kubernetes name: lower-case letters and digits, with - or . between them."
        case kind if kind.startswith("date_"):
            what = "must be a date with the year first, such as 2030-01-31."
        case "list_type":
            what = "must be a list. Write [a, b], or one `- item` a line."
        case _:
            what = problem["msg"].removeprefix("Value error, ").replace("Input should", "must")
            what += "" if what.endswith((".", "?")) else "."
    return f"{overridden or document.where(key)}: {what}"


def _keys_at(annotation: Any, key: Key) -> Iterator[str]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        annotation = extended(annotation)
        if not key:
            yield from annotation.model_fields
        elif field := annotation.model_fields.get(str(key[0])):
            yield from _keys_at(field.annotation, key[1:])
    elif get_origin(annotation) in (list, dict):
        yield from _keys_at(get_args(annotation)[-1], key[1:])
    else:
        for member in get_args(annotation):
            yield from _keys_at(member, key)
