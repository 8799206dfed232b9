"""The `case` declaration, and the catalog read from those declarations."""

import ast
import importlib.util
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from harness.core.capabilities import Need
from harness.core.errors import UsageError
from harness.core.files import read_text

F = TypeVar("F", bound=Callable[..., Any])
CASE_FILES = "test_*.py"
_ID = re.compile(r"([A-Z]+)([0-9]+)")


@dataclass(frozen=True)
class CaseSpec:
    id: str
    title: str
    needs: tuple[Need, ...]
    creates: tuple[str, ...]
    accelerators: int
    seconds: float
    summary: str = ""
    file: Path = Path()
    function: str = ""
    prefers: tuple[Need, ...] = ()
    changes: tuple[str, ...] = ()

    @property
    def area(self) -> str:
        return self.file.parent.name

    @property
    def sections(self) -> set[str]:
        return {need.section for need in self.needs}

    def __call__(self, function: F) -> F:
        found = self.at(Path(function.__code__.co_filename), function.__name__, function.__doc__)
        setattr(function, "mlconform_case", found)  # noqa: B010 - functions declare no such attribute
        return function

    def at(self, file: Path, function: str, docstring: str | None) -> "CaseSpec":
        return replace(self, file=file, function=function, summary=" ".join((docstring or "").split()))


def case(
    id: str,
    *,
    title: str,
    needs: Sequence[Need] = (),
    prefers: Sequence[Need] = (),
    creates: Sequence[str] = (),
    changes: Sequence[str] = (),
    accelerators: int = 0,
    seconds: float = 5,
) -> CaseSpec:
    """Declare a test function as a case.

    `prefers` names what it uses where there is any, `creates` the kinds of thing that it makes, and
    `changes` those of them that it patches. `accelerators` is the most that it holds at once, and
    `seconds` its usual length, by which parallel runs start the longest first.
    """
    if not _ID.fullmatch(id):
        raise UsageError(f"{id!r} cannot be a case id. Use capital letters and a number, such as ACME1.")
    spec = CaseSpec(id, title, tuple(map(Need, needs)), tuple(creates), accelerators, seconds)
    return replace(spec, prefers=tuple(map(Need, prefers)), changes=tuple(changes))


def spec_of(function: object) -> CaseSpec | None:
    return getattr(function, "mlconform_case", None)


def needs_of(cases: Iterable[CaseSpec], section: str) -> list[Need]:
    """What these cases ask of one section of the target, once each."""
    return list(dict.fromkeys(need for spec in cases for need in spec.needs if need.section == section))


def id_order(case_id: str) -> tuple[str, int, str]:
    match = _ID.match(case_id)
    return (match[1], int(match[2]), case_id) if match else (case_id, 0, case_id)


def _read_without_importing(file: Path) -> Iterator[CaseSpec]:
    """Importing a case loads its driver, which `list` and `doctor` cannot afford."""
    for node in ast.parse(read_text(file), str(file)).body:
        if not isinstance(node, ast.FunctionDef):
            continue
        for decorator in node.decorator_list:
            if isinstance(decorator, ast.Call) and ast.unparse(decorator.func).rpartition(".")[2] == "case":
                code = compile(ast.Expression(decorator), str(file), "eval")
                spec: CaseSpec = eval(code, {"case": case, "Need": Need})
                yield spec.at(file, node.name, ast.get_docstring(node))


def _read_by_importing(file: Path) -> list[CaseSpec]:
    found = importlib.util.spec_from_file_location(file.stem, file)
    assert found and found.loader
    module = importlib.util.module_from_spec(found)
    found.loader.exec_module(module)
    return [spec for value in vars(module).values() if (spec := spec_of(value))]


def _declared_in(file: Path) -> list[CaseSpec]:
    try:
        try:
            return list(_read_without_importing(file))
        except NameError:  # the declaration uses the module's own names
            return _read_by_importing(file)
    except Exception as error:
        raise UsageError(f"{file}: its case cannot be read: {error}") from None


def load_catalog(folders: Iterable[Path]) -> list[CaseSpec]:
    by_id: dict[str, CaseSpec] = {}
    for folder in folders:
        for file in sorted(folder.rglob(CASE_FILES)):
            for spec in _declared_in(file):
                if by_id.setdefault(spec.id, spec) is not spec:
                    raise UsageError(f"{file}: {spec.id} is taken by {by_id[spec.id].file}. Use another id.")
    return sorted(by_id.values(), key=lambda spec: id_order(spec.id))
