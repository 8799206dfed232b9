"""The role that the manual gives, and `explain` in the test's own process."""

import json
import re
from dataclasses import dataclass

import yaml
from typer.testing import CliRunner

from harness.cli import build_app
from harness.core import paths

MANUAL = paths.CASES.parent / "docs/own-setup/explain.md"


def documented_role():
    blocks = re.findall(r"```yaml\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    return next(
        role for block in blocks for role in yaml.safe_load_all(block) if role["kind"] == "ClusterRole"
    )


@dataclass
class Said:
    code: int
    text: str

    @property
    def json(self):
        return json.loads(self.text)

    @property
    def job(self):
        [job] = self.json["jobs"]
        return job


def command(name, *args):
    words = [name, *map(str, args)]
    ended = CliRunner().invoke(build_app(name), words, env={"COLUMNS": "160"}, catch_exceptions=False)
    return Said(ended.exit_code, ended.stdout)
