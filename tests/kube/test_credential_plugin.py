"""A kubeconfig's `exec` plugin, run as kubectl runs it."""

import json
import os
import pty
import subprocess
import sys

import pytest

from harness.core.errors import Inconclusive
from harness.kube.api.access import Access

ANSWER = json.dumps({"apiVersion": "v1", "kind": "ExecCredential", "status": {"token": "plugin-marker"}})
CLUSTER = """
contexts: [{name: test, context: {cluster: test, user: me}}]
clusters: [{name: test, cluster: {server: "https://api.test.example"}}]
"""


def user(command, **more):
    return json.dumps(
        {"users": [{"name": "me", "user": {"exec": {"apiVersion": "v1", "command": command, **more}}}]}
    )


@pytest.fixture
def with_plugin(tmp_path, monkeypatch):
    """The user is in the second of two kubeconfigs, and its plugin beside that one."""

    def write(script, command="./bin/login", **more):
        for name, text in {
            "first/config": CLUSTER,
            "second/config": user(command, **more),
            "second/bin/login": f"#!/bin/sh\n{script}",
        }.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        (tmp_path / "second/bin/login").chmod(0o755)
        monkeypatch.setenv("KUBECONFIG", f"{tmp_path}/first/config{os.pathsep}{tmp_path}/second/config")

    return write


def test_its_path_starts_at_the_kubeconfig_that_names_it(with_plugin):
    with_plugin(f"echo '{ANSWER}'")
    assert Access(None, "test").credential().authorization == "Bearer plugin-marker"


@pytest.mark.parametrize(
    ("script", "options", "words"),
    [
        ("exec sleep 600", {}, r"no answer in 2 s \(timeouts.request\)"),
        ("", {"command": "no-such-plugin", "installHint": "Install it with brew."}, "Install it with brew"),
        ("echo not-json-marker", {}, "printed no ExecCredential(?!.*marker)"),
    ],
)
def test_one_that_hangs_is_missing_or_babbles_is_an_error_that_says_so(with_plugin, script, options, words):
    with_plugin(script, **options)
    with pytest.raises(Inconclusive, match=words):
        Access(None, "test", timeout=2).credential()


def test_on_a_terminal_its_own_message_is_the_reason(with_plugin, tmp_path):
    with_plugin("echo 'run: cloud login' >&2; exit 7")
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "harness", "run", "C2", "--context", "test", "--out", tmp_path / "out"]
    try:
        ended = subprocess.run(
            command, stdin=terminal, stdout=subprocess.DEVNULL, stderr=terminal, cwd=tmp_path
        )
    finally:
        os.close(screen), os.close(terminal)
    (case,) = json.loads((tmp_path / "out/report.json").read_text())["cases"]
    assert ended.returncode == 3, case
    assert "run: cloud login (it exited with 7)" in case["reason"]
