"""C21 on scripts and runtimes of each shape."""

import re
from pathlib import Path

import pytest
import yaml

from harness.lab.components.trainer.residents import OWN_SCRIPT, own_runtime
from harness.lab.faults.tools import existing, python_image

MANUAL = (Path(__file__).parents[2] / "docs/own-setup/own-script.md").read_text()
STEP = "trainer.kubeflow.org/trainjob-ancestor-step"


def left_out(ran):
    return [gap["check"] for gap in ran.case("C21")["not_checked"]]


def manual_target(lab, change=lambda script: script):
    script = re.search(r"```python\n(.*?)```", MANUAL, re.DOTALL)[1]
    own = yaml.safe_load(re.search(r"```yaml\n(.*?)```", MANUAL, re.DOTALL)[1])["cluster"]["own_runtime"]
    return {
        "cluster": {
            "own_runtime": own
            | {"name": None, "image": python_image(lab), "command": ["python3", "-c", change(script)]}
        }
    }


@pytest.mark.lab
@pytest.mark.full
def test_the_script_in_the_manual_passes_under_strict(mlconform, lab):
    ran = mlconform("run", "C21", "--strict", target=manual_target(lab))
    assert ran.verdicts == {"C21": "pass"}, ran.output
    assert ran.code == 0, ran.output


@pytest.mark.lab
@pytest.mark.full
def test_one_file_that_is_written_again_from_step_0_fails(mlconform, lab):
    ran = mlconform(
        "run",
        "C21",
        target=manual_target(
            lab, lambda script: script.replace("while True:", "state['step'] = 0\nwhile True:")
        ),
    )
    assert ran.case("C21")["failed_step"] == "A new pod resumes from the newest checkpoint", ran.output


def jobs_of(runtime):
    return runtime["spec"]["template"]["spec"]["replicatedJobs"]


def container_of(job):
    return job["template"]["spec"]["template"]["spec"]["containers"][0]


def helper(image, name, script, step):
    (job,) = jobs_of(own_runtime(image, script=script))
    job["template"]["metadata"]["labels"] = {STEP: step} if step else {}
    container_of(job)["name"] = name
    return job | {"name": name}


def no_command(image):
    runtime = own_runtime(image, "shaped")
    runtime["spec"]["mlPolicy"]["torch"] = {}
    del container_of(jobs_of(runtime)[0])["command"]
    return runtime, {"command": ["python3", "-c", OWN_SCRIPT]}, 1


def initializers_and_two_accelerators(image):
    runtime, names = own_runtime(image, "shaped"), ("dataset-initializer", "model-initializer")
    (trainer,) = jobs_of(runtime)
    trainer["dependsOn"] = [{"name": name, "status": "Complete"} for name in names]
    container_of(trainer)["resources"] = {"limits": {"nvidia.com/gpu": 2}}
    jobs_of(runtime)[:0] = [helper(image, name, "print('downloaded')", name) for name in names]
    return runtime, {}, 2


def launcher(image):
    runtime = own_runtime(image, "shaped")
    runtime["spec"]["mlPolicy"]["mpi"] = {
        "numProcPerNode": 1,
        "mpiImplementation": "OpenMPI",
        "sshAuthMountPath": "/tmp/.ssh",
        "runLauncherAsNode": True,
    }
    jobs_of(runtime)[0]["name"] = "launcher"
    sleeper = "import signal, sys; signal.signal(15, lambda *_: sys.exit()); signal.pause()"
    jobs_of(runtime).append(helper(image, "node", sleeper, None))
    return runtime, {}, 1


@pytest.mark.lab
@pytest.mark.full
@pytest.mark.parametrize("shape", [no_command, initializers_and_two_accelerators, launcher])
def test_a_runtime_of_each_shape_that_trainer_ships_passes(mlconform, lab, shape):
    runtime, keys, accelerators = shape(python_image(lab))
    with existing(lab, runtime):
        ran = mlconform(
            "run",
            "C21",
            target={"cluster": {"own_runtime": {"name": "shaped", "state_pattern": None, **keys}}},
        )
    assert ran.verdicts == {"C21": "pass"}, ran.output
    assert ran.report["leftovers"] == [], ran.output
    assert ran.case("C21")["metrics"]["accelerators"] == accelerators
    assert left_out(ran) == ["The weights"]


@pytest.mark.lab
def test_more_accelerators_than_the_cap_is_a_skip_that_names_it(mlconform):
    asked = {"accelerator": {"max": 4}, "own_runtime": {"resources": {"nvidia.com/gpu": "8"}}}
    ran = mlconform("run", "C21", target={"cluster": asked})
    assert ran.verdicts == {"C21": "skip"}
    assert "cluster.accelerator.max: 8" in ran.case("C21")["reason"]
