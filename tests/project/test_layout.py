"""The rules of the tree itself."""

import ast
import runpy
import subprocess
import sys

import pytest

from harness.core import paths
from harness.core.cases.catalog import load_catalog
from harness.lab.faults.registry import all_faults

ROOT = paths.CASES.parent


def packages_imported_by(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            yield from (".".join(f"{prefix}{alias.name}".split(".")[:2]) for alias in node.names)


@pytest.mark.parametrize(
    ("folder", "forbidden"),
    [("cases", ("harness.lab", "harness.plugin", "harness.cli", "pytest")), ("fixtures", ("harness",))],
)
def test_cases_know_no_lab_and_payloads_no_harness(folder, forbidden):
    """import-linter holds the rules of the package; these folders are none."""
    files = list(ROOT.glob(f"{folder}/**/*.py"))
    assert files
    assert [file for file in files if any(n.startswith(forbidden) for n in packages_imported_by(file))] == []


def test_every_case_has_a_fault():
    assert {fault.case for fault in all_faults()} == {spec.id for spec in load_catalog([paths.CASES])}


def test_generated_files_are_current():
    for name, text in runpy.run_path(str(ROOT / "scripts/generate.py"))["generated"]().items():
        assert (ROOT / name).read_text() == text, "Run: python scripts/generate.py"


@pytest.mark.parametrize(
    ("argument", "heavy"),
    [
        ("--help", {"kubernetes", "boto3", "numpy", "httpx", "pytest", "jinja2", "flask", "rattler"}),
        ("list", {"pytest", "flask", "rattler"}),  # it imports the fixtures, for what they declare
    ],
)
def test_the_quick_commands_load_no_library_that_they_do_not_need(argument, heavy, tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "harness", argument]
    ended = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in ended.stderr.splitlines()}
    assert "typer" in loaded
    assert loaded & heavy == set()


def test_the_shell_completes_case_ids(tmp_path):
    env = {"_MLCONFORM_COMPLETE": "complete_bash", "COMP_WORDS": "mlconform run C3", "COMP_CWORD": "2"}
    ended = subprocess.run(
        [sys.executable, "-m", "harness"], env=env, capture_output=True, text=True, cwd=tmp_path
    )
    assert ended.stdout.split() == ["C3", *(f"C3{digit}" for digit in range(10))]


def test_images_lists_what_to_mirror(mlconform, tmp_path):
    (tmp_path / "mlconform.yaml").write_text(
        "cluster: {context: c, mirror: m.example, images: {python: 'python:3', torch: r.example/t}}"
    )
    assert mlconform("images").stdout == "python:3 m.example/library/python:3\nr.example/t\n"
    assert mlconform("images", "C25").stdout == ""


def test_a_subfolder_is_an_area_of_its_own_unless_it_only_groups_one(tmp_path):
    for number, folder in enumerate(["plain/inner", "large/group", "large/apart"]):
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "test_it.py").write_text(f"@case('X{number}', title='t')\ndef test_it(): ...")
    for folder in ("large", "large/apart"):
        (tmp_path / folder / "metrics.yaml").touch()
    assert [spec.area for spec in load_catalog([tmp_path])] == ["inner", "large", "apart"]
