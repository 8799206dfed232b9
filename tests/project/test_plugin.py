"""The example package adds a capability, a kind, a case and its fault, with no change to the harness."""

import json
import shutil
import subprocess
import sys

import pytest
import yaml

from harness.core import paths
from harness.lab import Lab
from harness.lab.faults.tools import admin, until
from harness.lab.selfcheck import write_variant
from tests.kube.helpers import run_id_of, traces_of

pytestmark = pytest.mark.lab

ROOT = paths.CASES.parent
GREETINGS = "/apis/greeter.example.com/v1/greetings"


def test_every_command_works_for_its_case(mlconform, tmp_path, tmp_path_factory):
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", tmp_path / "site"]
    subprocess.run([*pip, ROOT / "examples/plugin"], check=True)
    # A lab of its own, since one that is up already was started without the package.
    state = tmp_path_factory.mktemp("plugin")
    lab, installed = Lab(state / "lab"), {"PYTHONPATH": str(tmp_path / "site"), "MLCONFORM_STATE": str(state)}

    def command(*words):
        ran = mlconform(*words, env=installed)
        assert ran.code == 0, ran.output
        return ran

    try:
        command("lab", "up", "--only", "greeter", "--nodes", "0")
        (role,) = yaml.safe_load_all(command("doctor", "--rbac", "GREET1").stdout)
        assert {
            "apiGroups": ["greeter.example.com"],
            "resources": ["greetings"],
            "verbs": ["create", "delete", "get", "list", "watch"],
        } in role["rules"]
        assert "to: Ada\n# dry run: accepted" in command("preview", "GREET1", "--server").stdout
        assert command("run", "GREET1").verdicts == {"GREET1": "pass"}
        own = write_variant(lab, {"cluster": {"greet": "Grace"}}, tmp_path / "own")
        assert "to: Grace\n" in command("preview", "GREET1", "--target", own).stdout
        in_workers = command("run", "GREET1", "--target", own, "-n", "2", "--repeat", "2").case("GREET1")
        assert in_workers["metrics"]["api_version"] == "greeter.example.com/v1"
        trials = json.loads(command("selfcheck", "GREET1", "--json").stdout)
        assert [trial["outcome"] for trial in trials] == ["passed", "caught"]

        # In an existing namespace, so that only a sweep by its own label can remove the Greeting.
        api, target = admin(lab), yaml.safe_load(lab.target_file.read_text())
        target["cluster"]["namespace"], target["env_file"] = "default", None
        (tmp_path / "target.yaml").write_text(yaml.safe_dump(target))
        (lab.folder / "switches/cluster/silent").touch()
        running = mlconform.start("run", "GREET1", "--target", tmp_path / "target.yaml", env=installed)
        run_id = run_id_of(running)
        until("the Greeting", lambda: api.get(GREETINGS)["items"])
        running.process.kill()
        running.wait()
        shutil.rmtree(state / "ledgers")
        api.send(
            "PATCH",
            f"/apis/coordination.k8s.io/v1/namespaces/default/leases/mlc-{run_id}",
            {"spec": {"leaseDurationSeconds": 1}},
        )
        # Another runner, which does not even have the package.
        until(
            "the sweep",
            lambda: (
                "Greeting" in mlconform("sweep", "--yes", "--target", tmp_path / "target.yaml").stdout
                and not traces_of(api, run_id)
            ),
        )
    finally:
        lab.down()


def test_the_manual_quotes_the_example():
    manual = (ROOT / "docs/extending/add-an-operator.md").read_text()
    case = (ROOT / "examples/plugin/mlconform_greeter/cases/greeter/test_greet1_answer.py").read_text()
    assert case[case.index("@case") :] in manual
    operator = (ROOT / "examples/plugin/mlconform_greeter/operator.py").read_text()
    assert operator[operator.index("class GreeterKeys") :] in manual
