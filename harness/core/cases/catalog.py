"""The `case` declaration, and the catalog read from those declarations."""

import ast
import importlib.util
import inspect
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from traceback import extract_tb
from typing import Any, TypeVar

from harness.core.capabilities import Need, section_of
from harness.core.cases.footprint import Footprint, builders_of, capabilities, combined, declared_by
from harness.core.cases.kinds import DEFAULT_SCHEDULER, FAMILIES, SCHEDULER
from harness.core.errors import UsageError
from harness.core.registry import CLUSTER_FIXTURES, SCHEDULERS, load, names
from harness.core.support.files import read_text

F = TypeVar("F", bound=Callable[..., Any])
CASE_FILES = "test_*.py"
METRICS_FILE = "metrics.yaml"
_ID = re.compile(r"([A-Z]+)([0-9]+)")


@dataclass(frozen=True)
class CaseSpec:
    id: str
    title: str
    own: Footprint  # without its fixtures'
    accelerators: int
    seconds: float
    summary: str = ""
    file: Path = Path()
    function: str = ""
    required_in: tuple[str, ...] = ()
    optional_in: tuple[str, ...] = ()
    required_with: tuple[str, ...] = ()
    opt_in: str | None = None
    alone: bool = False
    for_each: str | None = None
    fixtures: tuple[str, ...] = ()
    for_each_kind: str | None = None  # a family's name
    chosen: tuple[tuple[str, str], ...] = ()  # by family, the kinds that the target or an id chose for it

    def on(self, **kinds: str) -> "CaseSpec":
        """The case on these kinds, by family."""
        return replace(self, chosen=tuple(sorted((dict(self.chosen) | kinds).items())))

    @property
    def chosen_kind(self) -> str | None:
        return dict(self.chosen).get(self.for_each_kind or "")

    @property
    def scheduler(self) -> str:
        return dict(self.chosen).get(SCHEDULER, DEFAULT_SCHEDULER)

    @property
    def variant(self) -> str | None:
        """The kind in its result's id. A family's default kind has none."""
        is_default = self.for_each_kind and self.chosen_kind == FAMILIES[self.for_each_kind].default
        return None if is_default else self.chosen_kind

    @property
    def variant_id(self) -> str:
        return f"{self.id}[{self.variant}]" if self.variant else self.id

    @cached_property
    def kinds(self) -> dict[str, str]:
        """By family, the kinds that it runs on. A fixture with a `family` works with any kind of that."""
        usual = {self.for_each_kind: None} if self.for_each_kind else {}
        for builder in builders_of(self.fixtures):
            if (family := getattr(builder, "family", None)) in FAMILIES:
                usual[family] = getattr(builder, "usual_kind", None)
        return {
            name: dict(self.chosen).get(name) or kind or FAMILIES[name].default
            for name, kind in usual.items()
        }

    def as_set_in(self, cluster: object) -> "CaseSpec":
        """A fixture with `kind_in` finds its kind in the target's `cluster` section, whichever are listed."""
        finders = [one for one in builders_of(self.fixtures) if hasattr(one, "kind_in")] if cluster else []
        return self.on(**{one.family: one.kind_in(cluster) for one in finders}) if finders else self

    def runs_on(self, kind: str) -> bool:
        """A fixture with `runs_on` works with only some kinds of its family."""
        return all(one.runs_on(kind) for one in builders_of(self.fixtures) if hasattr(one, "runs_on"))

    @property
    def kind(self) -> str | None:
        return next(iter(self.kinds.values()), None)

    @property
    def names(self) -> tuple[str, ...]:
        """Those by which a waiver or a limit reaches its result, the most general first."""
        return (self.id, f"{self.id}[{self.kind}]") if self.for_each_kind else (self.id,)

    @property
    def varies_in(self) -> str | None:
        """The family of which its id tells the kind. A case that runs on its fixture's usual kind has none."""
        family = self.for_each_kind
        return family if family and (self.chosen_kind or self.kind == FAMILIES[family].default) else None

    def source(self) -> Iterator[ast.AST]:
        """Every node of its function and of its file's helpers."""
        for top in ast.parse(read_text(self.file)).body if self.function else []:
            is_a_case = isinstance(top, ast.FunctionDef) and top.name.startswith("test")
            if not is_a_case or getattr(top, "name", None) == self.function:
                yield from ast.walk(top)

    @cached_property
    def _footprint(self) -> Footprint:
        """Worked out late, so that a run imports only the fixtures of its own cases."""
        named = (node for node in self.source() if isinstance(node, ast.Attribute | ast.keyword))
        used = {node.attr if isinstance(node, ast.Attribute) else str(node.arg) for node in named}
        kinds = [FAMILIES[family].load(name) for family, name in self.kinds.items()]
        builders = builders_of(self.fixtures)
        if any(hasattr(one, "takes_scheduler") for one in builders):
            builders.insert(0, load(SCHEDULERS, self.scheduler))
        whole = combined(self.own, declared_by([*builders, *kinds], used))
        on_cluster = self.for_each or not {"cluster", *names(CLUSTER_FIXTURES)}.isdisjoint(self.fixtures)
        if on_cluster and "cluster" not in map(section_of, whole.needs):
            return replace(whole, needs=(Need.CLUSTER, *whole.needs))
        return whole

    @property
    def needs(self) -> tuple[str, ...]:
        return self._footprint.needs

    @property
    def prefers(self) -> tuple[str, ...]:
        return self._footprint.prefers

    @property
    def creates(self) -> tuple[str, ...]:
        return self._footprint.creates

    @property
    def changes(self) -> tuple[str, ...]:
        return self._footprint.changes

    @cached_property
    def area_folder(self) -> Path:
        """The case's own folder, unless that only groups cases of the area above, which has the `metrics.yaml`."""
        own = self.file.parent
        grouped = (own.parent / METRICS_FILE).exists() and not (own / METRICS_FILE).exists()
        return own.parent if grouped else own

    @property
    def area(self) -> str:
        return self.area_folder.name

    @property
    def sections(self) -> set[str]:
        return {section_of(need) for need in self.needs}

    def __call__(self, function: F) -> F:
        fixtures = list(inspect.signature(function).parameters)
        found = self.at(Path(function.__code__.co_filename), function.__name__, function.__doc__, fixtures)
        setattr(function, "mlconform_case", found)  # noqa: B010 - functions declare no such attribute
        return function

    def at(
        self, file: Path, function: str, docstring: str | None, fixtures: Sequence[str] = ()
    ) -> "CaseSpec":
        summary = " ".join((docstring or "").split())
        return replace(self, file=file, function=function, summary=summary, fixtures=tuple(fixtures))


def case(
    id: str,
    *,
    title: str,
    needs: Sequence[str] = (),
    prefers: Sequence[str] = (),
    creates: Sequence[str] = (),
    changes: Sequence[str] = (),
    accelerators: int = 0,
    seconds: float = 5,
    required_in: Sequence[str] = (),
    optional_in: Sequence[str] = (),
    required_with: Sequence[str] = (),
    opt_in: str | None = None,
    alone: bool = False,
    for_each: str | None = None,
    for_each_kind: str | None = None,
) -> CaseSpec:
    """Declare a test function as a case.

    `needs` names the capabilities without which it skips, `prefers` those that it uses where there are any,
    `creates` the kinds that it makes, and `changes` those that it patches. Its fixtures declare
    their own, so a case lists only what it adds. `accelerators` is the most that it holds at once, and
    `seconds` its usual length, by which parallel runs start the longest first.

    `required_in` and `optional_in` name built-in profiles. An optional case becomes required once the
    target sets a key of `required_with`, such as `cluster.scale_test` or `limits.C74`. A required one that
    has such keys is left out of the profile until then.

    `opt_in` is the target key without which a bare run, or an area with older cases, leaves the case out.
    `alone` lets it run only when it is the one case named.
    `for_each` names a list that probing finds, such as `nodes`: the case gives one result for each item.
    `for_each_kind` is `job` or `serving`: the case gives one result for each kind that the target lists.
    """
    if not _ID.fullmatch(id):
        raise UsageError(f"{id!r} cannot be a case id. Use capital letters and a number, such as ACME1.")
    if for_each_kind and (for_each or for_each_kind not in FAMILIES):
        raise UsageError(f"for_each_kind must be {' or '.join(FAMILIES)}, and cannot go with for_each.")
    return CaseSpec(
        id,
        title,
        Footprint(capabilities(needs), capabilities(prefers), tuple(creates), tuple(changes)),
        accelerators,
        seconds,
        required_in=tuple(required_in),
        optional_in=tuple(optional_in),
        required_with=tuple(required_with),
        opt_in=opt_in,
        alone=alone,
        for_each=for_each,
        for_each_kind=for_each_kind,
    )


def spec_of(function: object) -> CaseSpec | None:
    return getattr(function, "mlconform_case", None)


def needs_of(cases: Iterable[CaseSpec], section: str) -> list[str]:
    """What these cases ask of one section of the target, once each."""
    return list(dict.fromkeys(need for spec in cases for need in spec.needs if section_of(need) == section))


def id_order(case_id: str) -> tuple[str, int, str]:
    match = _ID.match(case_id)
    return (match[1], int(match[2]), case_id) if match else (case_id, 0, case_id)


class _NotLiteral(Exception):
    pass


def _literal(node: ast.expr) -> Any:
    match node:
        case ast.Attribute(value=ast.Name(id="Need"), attr=name):
            return getattr(Need, name)
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return [_literal(item) for item in items]
        case ast.Constant(value=value):
            return value
    raise _NotLiteral


def _read_without_importing(file: Path) -> Iterator[CaseSpec]:
    """Importing a case loads its driver, which `list` and `doctor` cannot afford."""
    for node in ast.parse(read_text(file), str(file)).body:
        if not isinstance(node, ast.FunctionDef):
            continue
        for call in node.decorator_list:
            if isinstance(call, ast.Call) and ast.unparse(call.func).rpartition(".")[2] == "case":
                options = {str(word.arg): _literal(word.value) for word in call.keywords}
                fixtures = [parameter.arg for parameter in (*node.args.args, *node.args.kwonlyargs)]
                spec = case(*map(_literal, call.args), **options)
                yield spec.at(file, node.name, ast.get_docstring(node), fixtures)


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
        except _NotLiteral:  # the declaration uses the module's own names
            return _read_by_importing(file)
    except Exception as error:
        lines = [frame.lineno for frame in extract_tb(error.__traceback__) if frame.filename == str(file)]
        where = f"{file}:{lines[-1]}" if lines else file
        raise UsageError(f"{where}: its case cannot be read: {error}") from None


def load_catalog(folders: Iterable[Path]) -> list[CaseSpec]:
    by_id: dict[str, CaseSpec] = {}
    for folder in folders:
        for file in sorted(folder.rglob(CASE_FILES)):
            for spec in _declared_in(file):
                if by_id.setdefault(spec.id, spec) is not spec:
                    raise UsageError(f"{file}: {spec.id} is taken by {by_id[spec.id].file}. Use another id.")
    return sorted(by_id.values(), key=lambda spec: id_order(spec.id))
