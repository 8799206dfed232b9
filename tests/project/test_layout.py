"""The rules of the tree itself."""

import ast
import runpy
import subprocess
import sys

import pytest

from harness.core import paths
from harness.core.catalog import load_catalog
from harness.lab.faults.registry import all_faults

ROOT = paths.CASES.parent
DRIVERS = {"kube", "hotload", "finetune", "provider"}
MAY_IMPORT = {
    "harness/core": {"core"},
    **{f"harness/{driver}": {"core", driver} for driver in DRIVERS},
    "harness/report": {"core", "report"},
    "harness/lab/faults": {"core", "lab", "kube"},
    # It writes the sample checkpoints that a user would bring. The stand-in itself has none of the driver.
    "harness/lab/hotload/part.py": {"core", "lab", "hotload"},
    "harness/lab": {"core", "lab"},
    "harness/plugin": {"core", "report", "lab", "drivers", "plugin", "pytest", *DRIVERS},
    "harness/drivers.py": {"core", *DRIVERS},
    "harness/cli": {"core", "report", "lab", "drivers", "plugin", "cli", *DRIVERS},
    "harness/__*.py": {"cli"},
    "cases": {"core", *DRIVERS},
    "fixtures": set(),
}


def layers_imported_by(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for top, layer, *_ in (f"{prefix}{alias.name}.".split(".") for alias in node.names):
                if top == "pytest" or (top == "harness" and layer != "__version__"):
                    yield layer if top == "harness" else top


def test_imports_point_one_way():
    checked, wrong = set(), []
    for folder, allowed in MAY_IMPORT.items():
        files = set(ROOT.glob(folder if folder.endswith(".py") else f"{folder}/**/*.py")) - checked
        assert files, folder
        checked |= files
        wrong += [
            f"{file.relative_to(ROOT)}: {layer}"
            for file in files
            for layer in set(layers_imported_by(file)) - allowed
        ]
    assert wrong == []
    assert set(ROOT.glob("harness/**/*.py")) - checked == set(), "Give these a rule in MAY_IMPORT"


def test_every_case_has_a_fault():
    assert {fault.case for fault in all_faults()} == {spec.id for spec in load_catalog([paths.CASES])}


def test_generated_files_are_current():
    for name, text in runpy.run_path(str(ROOT / "scripts/generate.py"))["generated"]().items():
        assert (ROOT / name).read_text() == text, "Run: python scripts/generate.py"


@pytest.mark.parametrize("argument", ["--help", "list"])
def test_the_quick_commands_load_no_heavy_library(argument, tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "harness", argument]
    ended = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in ended.stderr.splitlines()}
    assert "typer" in loaded
    assert loaded.isdisjoint(
        {"kubernetes", "boto3", "numpy", "httpx", "pytest", "jinja2", "flask", "rattler"}
    )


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
