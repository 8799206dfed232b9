"""Users' text cannot issue a workflow command."""

import json
import re
import subprocess
import sys

import pytest

LOG = "a\n::error::one\n \t\xa0::error::two\r::error::three ##[error]four " + "word ::error::five " * 40
CASES = f"""
import sys
from harness.core import Failure, case, not_checked, step

@case("T1", title="Quotes a log")
def test_log():
    not_checked({LOG!r}, "No reason")
    print({LOG!r}, file=sys.stderr)
    with step({LOG!r}):
        raise Failure({LOG!r})
"""


def commands(printed):
    """The lines that GitHub's runner would try to obey."""
    return [line for line in re.split("[\r\n]", printed) if line.lstrip().startswith("::") or "##[" in line]


@pytest.mark.parametrize(
    "env", [{}, pytest.param({"LC_ALL": "C", "PYTHONIOENCODING": "ascii"}, marks=pytest.mark.full)]
)
def test_a_log_and_a_name_issue_nothing_and_our_own_annotation_still_does(run, mlconform, env):
    ran = run("T1", name="x\n::error::name ##[error]", env=env | {"GITHUB_ACTIONS": "true"})
    assert ran.code == 1
    assert [line.partition("::T1")[0] for line in commands(ran.output)] == ["::notice title=Not checked%3A 1"]

    text, as_json = (mlconform("compare", ran.out, ran.out, *more, env=env) for more in ([], ["--json"]))
    assert commands(text.output + as_json.output) == []
    assert json.loads(as_json.stdout)["new"]["target"] == ran.report["target"]["name"]


def test_a_usage_error_issues_nothing(run):
    ran = run("T1", **{"a\n::error::key": 1})
    assert ran.code == 2
    assert commands(ran.output) == []


@pytest.mark.full
@pytest.mark.parametrize("options", [[], ["-s"], ["-s", "-n2"]])
def test_plain_pytest_issues_nothing(run, tmp_path, options):
    def start(*_, env):
        words = ["-p", "harness.plugin.hooks", "own/cases", "--target=mlconform.yaml", *options]
        return subprocess.run([sys.executable, "-m", "pytest", *words], cwd=tmp_path, capture_output=True)

    ended = run(call=start)
    assert ended.returncode == 1
    assert b"error::two" in ended.stdout
    assert commands(ended.stdout.decode()) + commands(ended.stderr.decode()) == []
