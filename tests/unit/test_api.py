"""The reference is enough to write a case like ours."""

import ast
import inspect

from harness.core import paths
from scripts import api_reference


def nodes_of_cases():
    return [node for file in paths.CASES.rglob("*.py") for node in ast.walk(ast.parse(file.read_text()))]


def test_every_exported_name_and_fixture_has_a_docstring():
    names = {name: one for each in api_reference.exported().values() for name, one in each.items()}
    described = {
        name: one.__doc__ or f"{name}(" for name, one in (names | api_reference.fixture_classes()).items()
    }
    assert [name for name, text in described.items() if text.startswith(f"{name}(")] == []


def test_every_method_that_our_cases_use_is_in_the_reference():
    used = {node.attr for node in nodes_of_cases() if isinstance(node, ast.Attribute)}
    undocumented = [
        f"{cls.__name__}.{name}"
        for cls in api_reference.classes()
        for name, member in api_reference.members(cls).items()
        if name in used and not inspect.getdoc(api_reference.function_of(member))
    ]
    assert undocumented == []


def test_our_cases_import_an_exported_name_from_its_package():
    homes = {}
    for package, names in api_reference.exported().items():
        for name in names:
            homes.setdefault(name, []).append(package)
    imports = [node for node in nodes_of_cases() if isinstance(node, ast.ImportFrom)]
    deep = {
        f"{node.module}.{alias.name}"
        for node in imports
        for alias in node.names
        if node.module not in homes.get(alias.name, [node.module])
    }
    assert deep == set()
