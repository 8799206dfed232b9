"""Values with random names are planted wherever a user can put one. The cases fail, and no output holds any."""

import base64
import json
import random
import shlex
import string
from pathlib import Path

import pytest
import yaml

from harness.lab.cluster.api import kube_object
from harness.lab.components.trainer.residents import own_runtime
from harness.lab.faults.tools import add, admin, admission, existing, python_image
from tests.kube.helpers import user_with, write_kubeconfig

pytestmark = pytest.mark.lab

# It prints all that it was given, plain and encoded, but for the values that are too short to be masked in a log.
TELLTALE = """\
import base64, json, os, sys
for text in [*sys.argv[1:], *map("=".join, os.environ.items())]:
    if "short" not in text.lower():
        print(text, json.dumps(text), base64.b64encode(text.encode()).decode(), sep="\\n")
print("." * 290 + os.environ.get("LAST", ""))
print("it has told all")
sys.exit(1)
"""


class Planter:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.marks, self.names = [], []

    def _letters(self, count, alphabet=string.ascii_lowercase):
        return "".join(self.random.choices(alphabet, k=count))

    def mark(self, size=None):
        size = size or self.random.randint(8, 40)
        self.marks.append(self._letters(size, string.ascii_letters + string.digits))
        return self.marks[-1]

    def value(self):
        shapes = ["{}", "{}==", "a b {}", "https://me:{}@example.com/x", '{{"k": "{}"}}', "é'\"{}", "one\n{}"]
        return self.random.choice(shapes).format(self.mark())

    def name(self, start=""):
        self.names.append(start + self._letters(9))
        return self.names[-1]

    def settings(self):
        return {
            self.name("V_"): self.value(),
            self.name("V_"): self.value(),
            self.name("SHORT_"): self.mark(7),
        }

    def env(self):
        return [{"name": name, "value": value} for name, value in self.settings().items()]

    def options(self):
        groups = [
            [f"{self.name('--')}={self.value()}"],
            [self.name("--"), self.value()],
            ["-k", self.value()],
            [f"{self.name('a.')}={self.value()}"],
            [f"{self.name('--short')}={self.mark(7)}"],
        ]
        self.random.shuffle(groups)
        return [word for group in groups for word in group]

    def command(self, *, in_shell):
        if not in_shell:
            return ["python3", "-c", TELLTALE, *self.options()]
        variable = f"{self.name('V_')}={shlex.quote(self.value())}"
        return ["sh", "-ec", f"export {variable}; exec {shlex.join(self.command(in_shell=False))}"]

    def found_in(self, texts):
        """Seven characters in a row give a value away."""
        return [
            (mark, where)
            for mark in self.marks
            for where, text in texts.items()
            if mark[:7] in text or mark[-7:] in text or (len(mark) > 11 and _in_base64(mark, text))
        ]


def _in_base64(mark, text):
    return any(base64.b64encode(mark[skip : skip + 9].encode()).decode() in text for skip in range(3))


def everything_from(*runs, state):
    files = [file for ran in runs for file in ran.out.rglob("*")] + list((state / "ledgers").rglob("*"))
    printed = {f"output {number}": ran.output for number, ran in enumerate(runs)}
    return printed | {str(file): file.read_text(errors="replace") for file in files if file.is_file()}


def planted_runtime(lab, plant):
    """With the Secret from which one of its variables comes."""
    runtime = own_runtime(python_image(lab), "planted")
    pod = runtime["spec"]["template"]["spec"]["replicatedJobs"][0]["template"]["spec"]["template"]
    by_reference = {"name": plant.name("V_"), "valueFrom": {"secretKeyRef": {"name": "planted", "key": "k"}}}
    pod["spec"]["containers"][0]["env"] = [
        *plant.env(),
        by_reference,
        {"name": "LAST", "value": plant.mark(30)},
    ]
    applied = json.dumps({"spec": {"containers": [{"env": plant.env()}]}})
    pod["metadata"] = {"annotations": {"kubectl.kubernetes.io/last-applied-configuration": applied}}
    secret = kube_object("v1", "Secret", "planted", "default", stringData={"k": plant.value()})
    return runtime, pod["spec"]["containers"][0], secret


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.full) for seed in range(1, 4))])
def test_no_planted_value_reaches_any_output(lab, lab_with, mlconform, state_folder, tmp_path, seed):
    lab_with("hotload")
    plant = Planter(seed)
    runtime, container, secret = planted_runtime(lab, plant)
    own, command = {"name": "planted"}, plant.command(in_shell=seed % 2 == 0)
    if seed in (0, 1):
        own["command"] = command
    else:
        container |= {"command": command[:2], "args": command[2:]}
    request = json.loads(Path(yaml.safe_load(lab.target_file.read_text())["hotload"]["request"]).read_text())
    request["runtime"] |= {"engineEnv": plant.settings(), "engineConfig": plant.settings()}
    request["model"]["path"] = "models/none"
    (tmp_path / "request.json").write_text(json.dumps(request))
    patches = {"TrainJob": {"spec": {"trainer": {"env": plant.env()}}}}
    target = {
        "cluster": {"namespace": "default", "own_runtime": own, "patches": patches},
        "hotload": {"request": str(tmp_path / "request.json")},
    }
    webhook = [add("/spec/containers/0/env/-", variable) for variable in plant.env()]

    with (
        existing(lab, runtime, secret),
        admission(lab, "", "pods", *webhook, when="has(object.spec.containers[0].env)"),
    ):
        ran = mlconform("run", "C21", "C30", *["-n", "2"] * (seed in (1, 2)), target=target)
        others = [mlconform(name, "C21", "C30", target=target) for name in ["preview", "doctor"][: seed + 1]]

    texts = everything_from(ran, *others, state=state_folder)
    assert ran.verdicts == {"C21": "fail", "C30": "fail"}, ran.output
    assert [other.code for other in others] == [0] * len(others)
    assert plant.found_in(texts) == []
    assert [name for name in plant.names if not any(name in text for text in texts.values())] == []
    assert "it has told all" in ran.case("C21")["reason"]
    objects = list(yaml.safe_load_all((ran.out / "evidence/C21/objects.yaml").read_text()))
    variables = [
        one for obj in objects if obj["kind"] == "Pod" for one in obj["spec"]["containers"][0]["env"]
    ]
    assert {"name": "HOME", "value": "/tmp"} in variables


@pytest.mark.full
def test_no_value_of_the_upgrade_command_reaches_any_output(mlconform, state_folder):
    plant = Planter(4)
    target = {"cluster": {"upgrade": {"command": plant.command(in_shell=True)}}}
    ran, *others = (mlconform(name, "C29", target=target) for name in ("run", "preview", "doctor"))
    assert "it has told all" in ran.case("C29")["reason"], ran.output
    assert plant.found_in(everything_from(ran, *others, state=state_folder)) == []
    assert all(name in other.output for name in plant.names for other in others)


@pytest.mark.full
def test_a_log_is_withheld_from_a_user_who_may_not_read_its_secret(lab, mlconform, state_folder, tmp_path):
    plant = Planter(5)
    runtime, container, secret = planted_runtime(lab, plant)
    container |= {
        "command": plant.command(in_shell=False),
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }
    groups = [group["name"] for group in admin(lab).get("/apis")["groups"]]
    core = [one["name"] for one in admin(lab).get("/api/v1")["resources"] if one["name"] != "secrets"]
    rules = [
        {"apiGroups": groups, "resources": ["*"], "verbs": ["*"]},
        {"apiGroups": [""], "resources": core, "verbs": ["*"]},
    ]
    role = {"kind": "ClusterRole", "metadata": {}, "rules": rules}
    with existing(lab, runtime, secret), user_with(lab, [role]) as token:
        cluster = write_kubeconfig(lab, tmp_path / "config", user={"token": token})
        cluster |= {"namespace": "default", "own_runtime": {"name": "planted"}}
        ran = mlconform("run", "C21", target={"cluster": cluster})
    assert "it may hold values of Secret planted" in ran.case("C21")["reason"], ran.output
    assert plant.found_in(everything_from(ran, state=state_folder)) == []
