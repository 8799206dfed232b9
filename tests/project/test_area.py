"""An area from another package: its section of the target, its driver, a fixture and a case."""

import pytest

PACKAGE = """
from pathlib import Path

from pydantic import Field

from harness.core import Section, declares, present
from harness.core.driver import Driver, Findings

FOLDER = Path(__file__).parent


class Shelf(Section):
    folder: Path = Field(description="Where files go")


class ShelfKeys(Section):
    file_shelf: Shelf | None = None


class ShelfDriver(Driver):
    name, keys, capabilities = "file_shelf", ShelfKeys, ["file_shelf_writes"]

    def scopes(self):
        return {str(self.target.of(ShelfKeys).file_shelf.folder)}

    def probe(self, cases):
        return Findings([present(need, "It is there") for need in (self.name, *self.capabilities)])

    def remove(self, entry):
        Path(entry.scope, entry.name).unlink(missing_ok=True)

    def find(self):
        return []


@declares(needs=["file_shelf", "file_shelf_writes"], creates=["file"])
def shelf(case_run, drivers):
    def put(text):
        (folder,), name = drivers["file_shelf"].scopes(), case_run.name("note")
        case_run.own("file_shelf", folder, "file", name)
        Path(folder, name).write_text(text)
        return Path(folder, name)

    return put
"""
CASE = """
from harness.core import case, expect, step


@case("SHELF1", title="A file is kept")
def test_kept(shelf):
    with step("It reads back"):
        expect("The text", shelf("hello").read_text(), "hello")
"""
ENTRY_POINTS = """
[mlconform.areas]
file_shelf = shelving:ShelfDriver
[mlconform.fixtures]
shelf = shelving:shelf
[mlconform.cases]
shelving = shelving:FOLDER
"""


@pytest.fixture
def command(mlconform, tmp_path):
    files = {
        "shelving/__init__.py": PACKAGE,
        "shelving/cases/shelves/test_shelf1.py": CASE,
        "shelving-1.dist-info/METADATA": "Name: shelving\nVersion: 1\n",
        "shelving-1.dist-info/entry_points.txt": ENTRY_POINTS,
    }
    for name, text in files.items():
        (tmp_path / "site" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "site" / name).write_text(text)

    def run(target, *words):
        (tmp_path / "target.yaml").write_text(target)
        return mlconform(*words, "--target", "target.yaml", env={"PYTHONPATH": str(tmp_path / "site")})

    return run


@pytest.mark.parametrize("workers", ["1", "2"])
def test_its_case_passes_and_leaves_nothing(command, tmp_path, workers):
    (tmp_path / "shelf").mkdir()
    ran = command(
        f"file_shelf: {{folder: {tmp_path}/shelf}}", "run", "shelves", "-n", workers, "--repeat", "2"
    )
    assert ran.code == 0, ran.output
    assert ran.verdicts == {"SHELF1": "pass"}
    assert list((tmp_path / "shelf").iterdir()) == []


def test_its_case_skips_without_its_section(command):
    ran = command("name: bare", "run", "SHELF1")
    assert ran.verdicts == {"SHELF1": "skip"}, ran.output
    assert "The target has no file_shelf section" in ran.case("SHELF1")["reason"]


def test_a_mistake_in_its_section_is_explained(command):
    ran = command("file_shelf:\n  foldr: x\n", "doctor")
    assert ran.code == 2
    assert "target.yaml:2: file_shelf.foldr: is not a known key. Did you mean folder?" in ran.stderr
