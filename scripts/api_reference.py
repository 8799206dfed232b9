"""The reference of the public names, from their docstrings."""

import inspect
import re
from collections.abc import Iterator
from dataclasses import MISSING, fields, is_dataclass
from enum import Enum
from functools import cached_property
from importlib import import_module
from typing import Any, get_args

from harness.core import registry

PACKAGES = ("core", "kube", "queues", "nodes", "hotload", "finetune", "provider", "lab", "report.sections")


def exported() -> dict[str, dict[str, Any]]:
    modules = [import_module(f"harness.{name}") for name in PACKAGES]
    names = {module: getattr(module, "__all__", ()) for module in modules}
    return {one.__name__: {name: getattr(one, name) for name in names[one]} for one in modules if names[one]}


def members(cls: type) -> dict[str, Any]:
    """The public methods and properties that the harness defines for a class, its own first."""
    found: dict[str, Any] = {}
    for base in cls.__mro__:
        if base.__module__.startswith("harness."):
            found |= {name: value for name, value in vars(base).items() if name not in found}
    kinds = (property, cached_property, classmethod, staticmethod)
    return {
        name: value
        for name, value in found.items()
        if not name.startswith("_") and (inspect.isfunction(value) or isinstance(value, kinds))
    }


def function_of(member: Any) -> Any:
    return getattr(member, "fget", None) or getattr(member, "func", None) or inspect.unwrap(member)


def _ours_in(annotation: Any, namespace: dict[str, Any]) -> Iterator[type]:
    if isinstance(annotation, str):
        for word in re.findall(r"\w+", annotation):
            yield from _ours_in(namespace.get(word) if inspect.isclass(namespace.get(word)) else None, {})
    elif get_args(annotation):
        yield from (found for part in get_args(annotation) for found in _ours_in(part, namespace))
    elif inspect.isclass(annotation) and annotation.__module__.startswith("harness."):
        yield annotation


def _returned_by(function: Any) -> Iterator[type]:
    return _ours_in(function.__annotations__.get("return"), function.__globals__)


def fixture_classes() -> dict[str, type]:
    builders = registry.load_all(registry.CLUSTER_FIXTURES) | registry.load_all(registry.FIXTURES)
    return {name: one if inspect.isclass(one) else next(_returned_by(one)) for name, one in builders.items()}


def classes() -> list[type]:
    """Those that are exported, those of the fixtures, and whatever their documented methods give a case."""
    named = [one for names in exported().values() for one in names.values() if inspect.isclass(one)]
    found = list(dict.fromkeys([*named, *fixture_classes().values()]))
    for cls in found:  # it grows meanwhile
        for function in map(function_of, members(cls).values()):
            if inspect.getdoc(function):
                found += [one for one in dict.fromkeys(_returned_by(function)) if one not in found]
    return found


def _plain(text: object) -> str:
    """Without the modules that names come from."""
    text = re.sub(r"<class '([\w.]+)'>|<(\w+\.\w+): [^>]*>", lambda found: found[1] or found[2], str(text))
    text = re.sub(r"<function [^ ]+ at \w+>", "…", text)
    return re.sub(r"\b(?:harness|collections|typing|pathlib|decimal)(?:\.[a-z_0-9]+)*\.|~", "", text)


def _signature(name: str, member: Any) -> str:
    signature = inspect.signature(function_of(member))
    if isinstance(member, property | cached_property):
        return _plain(f"{name}: {inspect.formatannotation(signature.return_annotation)}")
    shown = [one for one in signature.parameters.values() if one.name not in ("self", "cls")]
    return _plain(f"{name}{signature.replace(parameters=shown)}")


def _line(documented: object) -> str:
    return " ".join((inspect.getdoc(documented) or "").split())


def _class(cls: type, heading: str) -> Iterator[str]:
    yield f"\n### {heading}\n"
    own = vars(cls).get("__doc__") or ""
    if own and not own.startswith(f"{cls.__name__}("):  # a dataclass makes one up
        yield f"{inspect.cleandoc(own)}\n"
    if issubclass(cls, Enum):
        yield f"- Values: {', '.join(f'`{name}`' for name in cls.__members__)}"
    elif is_dataclass(cls):
        shown = [one for one in fields(cls) if not one.name.startswith("_")]
        plain = (
            one.name if one.default is MISSING else _plain(f"{one.name}={one.default!r}") for one in shown
        )
        yield f"- Fields: {', '.join(f'`{field}`' for field in plain)}"
    for name, member in members(cls).items():
        if about := _line(member if inspect.isfunction(member) else function_of(member)):
            yield f"- `{_signature(name, member)}`: {about}"


def lines() -> Iterator[str]:
    left = classes()
    fixtures = {cls: f", the fixture `{name}`" for name, cls in fixture_classes().items()}
    for package, names in exported().items():
        yield f"\n## `{package}`"
        for name, value in names.items():
            if inspect.isclass(value):
                left = [cls for cls in left if cls is not value]
                yield from _class(value, f"`{name}`{fixtures.get(value, '')}")
            elif inspect.isfunction(value):
                yield f"\n### `{name}`\n\n`{_signature(name, value)}`\n\n{inspect.getdoc(value)}"
            else:
                yield f"\n### `{name}`"
    yield "\n## Other fixtures, and what fixtures give\n\nA case uses these without importing them."
    for cls in left:
        yield from _class(cls, f"`{cls.__name__}`{fixtures.get(cls, '')}")
