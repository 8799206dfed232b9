"""The confinement of the CLI under test."""

import json
import sys
from pathlib import Path

import psutil
import pytest

from harness.core.errors import Inconclusive
from harness.core.target.finetune import Cli
from harness.core.target.policy import Deadline
from harness.core.waiting import Overdue
from harness.finetune.vendors.prime.cli_under_test import cli_under_test


def python(program, seconds=60, **settings):
    cli = Cli(command=[sys.executable, "-I", "-c", program], **settings)
    return cli_under_test(cli, Deadline("finetune.cli", seconds))


def test_it_gets_a_scratch_home_and_none_of_the_users_variables(monkeypatch):
    for name in ("PRIME_API_KEY", "PRIME_CONTEXT", "HF_TOKEN"):
        monkeypatch.setenv(name, "the-users-own")
    with python("import json, os; print(json.dumps(dict(os.environ)))", env={"MY_URL": "{url}/v1"}) as cli:
        env = json.loads(cli.run([]).stdout)
    assert "the-users-own" not in env.values()
    assert env["PRIME_DISABLE_VERSION_CHECK"] == "1"
    assert env["MY_URL"] == f"{cli.recorder.url}/v1"
    assert {value for name, value in env.items() if name.startswith("PRIME") and "URL" in name} == {
        cli.recorder.url
    }
    assert env["HOME"] == str(cli.folder)
    assert not Path(env["HOME"]).exists()


def test_one_that_asks_for_another_host_is_refused_and_not_judged():
    # The other host is only this test's recorder under another name.
    program = "import os, urllib.request as u; u.urlopen(os.environ['URL'].replace('127.0.0.1', 'localhost'))"
    with (
        python(program, env={"URL": "{url}"}) as cli,
        pytest.raises(Inconclusive, match="asked for localhost"),
    ):
        cli.run([])


def test_one_that_hangs_is_ended():
    with python("import signal; signal.pause()  # hangs", seconds=0.3) as cli, pytest.raises(Overdue):
        cli.run([])
    running = [child for child in psutil.Process().children() if child.status() != psutil.STATUS_ZOMBIE]
    assert not [child for child in running if "# hangs" in " ".join(child.cmdline())]
