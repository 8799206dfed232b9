"""C29's command knows of the target's cluster alone, and its copy of the credentials does not stay."""

import os
import signal
import subprocess
import sys

import pytest
import yaml

from harness.core.ownership.ledger import all_ledgers
from harness.core.ownership.sweep import remove_strays
from harness.kube.case.command import run_command
from tests.lab.kubectl import Kubectl, eventually


@pytest.fixture
def ledgers(tmp_path, monkeypatch):
    monkeypatch.setenv("MLCONFORM_STATE", str(tmp_path / "state"))
    return tmp_path / "state/ledgers"


def test_the_file_is_private_and_goes_with_the_command(ledgers):
    script = 'ls -l "$KUBECONFIG" | cut -c1-10; cat "$KUBECONFIG"; exit 7'
    assert run_command(["sh", "-c", script], {"a": 1}, "run") == (7, '-rw-------\n{"a": 1}')
    assert list(ledgers.iterdir()) == []


@pytest.mark.parametrize("command_too", [False, True])
def test_after_kill_9_the_command_keeps_its_file_and_then_none_is_left(ledgers, tmp_path, command_too):
    gate, said = tmp_path / "gate", tmp_path / "said"
    os.mkfifo(gate)
    script = f'echo $PPID > {said}; read _ < {gate}; echo more; cat "$KUBECONFIG" > {said}'
    program = (
        "import sys, harness.kube.case.command as it; it.run_command(sys.argv[1:], 'mine', 'run-upgrade')"
    )
    harness = subprocess.Popen([sys.executable, "-c", program, "sh", "-c", script])
    with gate.open("w") as opened:  # which returns once the command reads it
        harness.kill()
        harness.wait()
        remove_strays([], {}, all_ledgers())
        assert (ledgers / "run-upgrade/kubeconfig").exists()
        if command_too:
            os.killpg(int(said.read_text()), signal.SIGKILL)
            eventually(lambda: not all_ledgers()[0].is_live())
            remove_strays([], {}, all_ledgers())
        else:
            opened.write("\n")
    eventually(lambda: not list(ledgers.iterdir()))
    assert command_too or said.read_text() == '"mine"'


@pytest.mark.lab
@pytest.mark.full
def test_the_real_kubectl_reaches_the_target_and_not_the_current_context(lab, mlconform, tmp_path):
    config = yaml.safe_load(lab.kubeconfig.read_text())
    context = config["contexts"][0]["name"]
    config["contexts"].append({"name": "production", "context": config["contexts"][0]["context"]})
    (tmp_path / "config").write_text(yaml.safe_dump(config | {"current-context": "production"}))
    script = (
        '"$0" config get-contexts -o name > "$1"; "$0" --cache-dir= get namespace default -o name >> "$1"'
    )
    command = ["sh", "-c", script, Kubectl(lab).info["kubectl"], str(tmp_path / "seen")]
    target = {"cluster": {"kubeconfig": None, "upgrade": {"command": command}}}
    ran = mlconform("run", "C29", target=target, env={"KUBECONFIG": str(tmp_path / "config")})
    assert "changed no version" in ran.case("C29")["reason"], ran.output
    assert (tmp_path / "seen").read_text().split() == [context, "namespace/default"]
