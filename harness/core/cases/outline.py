"""The steps and metrics that a case's source spells out, read without running it."""

import ast
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass

from harness.core.cases.catalog import CaseSpec
from harness.core.cases.declarations import declared, recorded_elsewhere
from harness.core.support.files import read_text


@dataclass(frozen=True)
class WrittenName:
    """A name as it is written. `{...}` stands for a part that is known only while the case runs."""

    text: str
    pattern: str

    def matches(self, name: str) -> bool:
        return name == self.text or bool(re.fullmatch(self.pattern, name))


def _spelling(node: ast.expr) -> WrittenName:
    text = pattern = ""
    for part in node.values if isinstance(node, ast.JoinedStr) else [node]:
        if isinstance(part, ast.Constant):
            text, pattern = text + str(part.value), pattern + re.escape(str(part.value))
        else:
            inner = part.value if isinstance(part, ast.FormattedValue) else part
            text, pattern = f"{text}{{{ast.unparse(inner)}}}", pattern + ".+"
    return WrittenName(text, pattern)


def _calls(spec: CaseSpec, function: str) -> Iterator[ast.Call]:
    """Those in the case's function and in its file's helpers, in the order in which they are written."""
    calls = [node for node in spec.source() if isinstance(node, ast.Call) and node.args]
    for call in sorted(calls, key=lambda node: (node.lineno, node.col_offset)):
        if ast.unparse(call.func).rpartition(".")[2] == function:
            yield call


def steps_of(spec: CaseSpec) -> list[WrittenName]:
    return list(dict.fromkeys(_spelling(call.args[0]) for call in _calls(spec, "step")))


def metrics_of(spec: CaseSpec) -> list[WrittenName]:
    timed = [
        value
        for call in _calls(spec, "step")
        for value in [*call.args[1:], *(word.value for word in call.keywords if word.arg == "metric")]
    ]
    written = list(map(_spelling, timed + [call.args[0] for call in _calls(spec, "record")]))
    others = [WrittenName(name, re.escape(name).replace(r"\*", ".+")) for name in recorded_elsewhere(spec)]
    return list({spelling.pattern: spelling for spelling in written + others}.values())


def former_steps_of(spec: CaseSpec) -> list[WrittenName]:
    given = [word.value for call in _calls(spec, "step") for word in call.keywords if word.arg == "formerly"]
    return [_spelling(name) for value in given for name in getattr(value, "elts", [value])]


def undeclared_metrics(spec: CaseSpec) -> list[str]:
    return [metric.text for metric in metrics_of(spec) if not declared(spec, metric.text)]


def is_self_contained(spec: CaseSpec) -> bool:
    """False if the case may get steps and metrics from its author's other files."""
    nodes = list(ast.walk(ast.parse(read_text(spec.file))))
    modules = [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom)]
    modules += [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    imported = {name.partition(".")[0] for name in modules}
    above = list(spec.file.parents)
    depth = next((index for index, folder in enumerate(above) if folder.name == "cases"), 1)
    has_fixtures = any((folder / "conftest.py").exists() for folder in above[: depth + 1])
    return not has_fixtures and imported <= {"harness", "pytest", *sys.stdlib_module_names}
