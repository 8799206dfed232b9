"""The README and the manual: their links lead somewhere, and their commands work as they are printed."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from markdown_it import MarkdownIt
from typer.main import get_command

from harness.cli import build_app
from harness.core import paths
from harness.core.cases.catalog import load_catalog
from harness.core.cases.selection import select
from harness.lab.selfcheck import write_variant
from harness.lab.supervisor.part import PARTS

ROOT = paths.CASES.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
OURS = re.compile(r"(?:^|[ /(])(mlconform|run_all\.sh) ((?:\$\([^)]*\)|[^|)>])*)")
# Pages that a reader follows in one folder. Each of the others needs a live service or an area's heavy
# components, and that area's tests run its cases.
WALKS = [
    ("README.md", "docs/accepting/signing.md"),
    ("docs/spot-check.md",),
    ("docs/clusters.md",),
    ("docs/reports.md", "docs/own-setup/own-queues.md", "docs/own-setup/own-script.md"),
]
# These start the lab or the tests themselves, or a program that no reader must have.
NOT_WALKED = ("sudo ", "xdg-open ", "cosign ")
EXIT_CODES = {
    "mlconform init": 2,
    "mlconform check --static examples/queues": 1,
    "mlconform plan --state examples/plan/state.yaml examples/plan/change.yaml": 1,
    "mlconform run --target vendor.yaml --profile acceptance --out acceptance": 1,  # the lab has no device
}


def parsed(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text())


def commands_of(page):
    for block in parsed(page):
        lines = block.content.replace("\\\n", "").splitlines() if block.info in ("sh", "console") else []
        for line in lines:
            typed = block.info == "sh" or line.startswith("$ ")
            if typed and (command := re.sub(r"^\$ |(^| +)# .*", "", line)):
                yield command


def anchors_of(page):
    blocks = parsed(page)
    titles = (blocks[index + 1].content for index, block in enumerate(blocks) if block.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_every_link_leads_to_a_file_and_a_heading():
    anchors, broken, count = {page: anchors_of(page) for page in PAGES}, [], 0
    for page in PAGES:
        for token in (child for block in parsed(page) for child in block.children or ()):
            link = token.attrs.get("href") or token.attrs.get("src")
            if link and "://" not in link:
                name, _, anchor = link.partition("#")
                file, count = (page.parent / name).resolve() if name else page, count + 1
                if not file.exists() or (anchor and anchor not in anchors[file]):
                    broken.append(f"{page.name}: {link}")
    assert broken == []
    assert count > 50


def test_every_command_has_only_options_and_cases_that_exist():
    app, catalog = get_command(build_app()), load_catalog([paths.CASES])
    found = [match for page in PAGES for line in commands_of(page) for match in OURS.finditer(line)]
    assert len(found) > 50
    for match in found:
        words = ["run"] * (match[1] == "run_all.sh") + shlex.split(match[2].partition("&&")[0])
        if words == ["."]:  # the name of an image
            continue
        command = app
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        ids = command.make_context(match[0], words).params.get("ids") or []
        select([name for name in ids if name != "GREET1"], catalog)  # the example plugin's case


def test_the_table_of_speeds_has_every_command():
    commands = get_command(build_app()).commands
    every = {*commands, *(f"lab {name}" for name in commands["lab"].commands)} - {"lab"}
    timed = re.findall(r"^\| `((?:lab )?[\w-]+)", (ROOT / "docs/performance.md").read_text(), re.MULTILINE)
    assert every - set(timed) == set()


@pytest.mark.lab
@pytest.mark.full
@pytest.mark.parametrize("pages", WALKS, ids=lambda pages: pages[0])
def test_a_reader_can_follow_the_pages(pages, lab, lab_with, tmp_path):
    lab_with(*PARTS, "torch", "checkpoint_bucket")
    kubeconfig = yaml.safe_load(lab.kubeconfig.read_text())
    kubeconfig["contexts"] = [
        kubeconfig["contexts"][0] | {"name": n} for n in ("prod", "prod-eu", "my-cluster")
    ]
    (tmp_path / "kubeconfig").write_text(yaml.safe_dump(kubeconfig))
    commands = [
        line for page in pages for line in commands_of(ROOT / page) if not line.startswith(NOT_WALKED)
    ]
    target = write_variant(lab, {}, tmp_path).rename(tmp_path / "vendor.yaml")
    if not any(line.startswith("mlconform init") for line in commands):
        shutil.copy(target, tmp_path / "mlconform.yaml")
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    variables = os.environ | {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "KUBECONFIG": str(tmp_path / "kubeconfig"),
    }
    for line in commands:
        folder, line = ROOT if line.startswith("pytest ") else tmp_path, line.replace("FILE", str(target))
        ended = subprocess.run(
            ["bash", "-c", line], cwd=folder, env=variables, capture_output=True, text=True
        )
        assert ended.returncode == EXIT_CODES.get(line, 0), f"{line}\n{ended.stdout}{ended.stderr}"
