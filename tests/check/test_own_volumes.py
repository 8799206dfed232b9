"""C21 lets the user's script write only to what ends with its pod, and to what the target names."""

import pytest

from harness.kube.own.volumes import KEY
from harness.lab.cluster.api import kube_object
from harness.lab.components.trainer.residents import OWN_SCRIPT
from harness.lab.faults.tools import add, admission, existing, python_image
from tests.check.test_own_script import left_out
from tests.lab.kubectl import claim
from tests.unit.check.test_own_volumes import DATA, with_volume


def theirs(lab):
    made = claim("theirs")
    made["spec"]["storageClassName"] = lab.started("cluster").target["cluster"]["storage_class"]
    return kube_object("v1", "PersistentVolumeClaim", "theirs", "default", spec=made["spec"])


def run_c21(mlconform, **keys):
    own = {"name": "with-data", "state_pattern": None, **keys}
    return mlconform("run", "C21", target={"cluster": {"namespace": "default", "own_runtime": own}})


@pytest.mark.lab
@pytest.mark.full
def test_a_script_writes_to_its_data_only_once_the_target_allows_it(mlconform, lab):
    # It fails if an earlier run has written, and writes once in each pod.
    script = "import os\nassert not os.path.exists('/data/' + os.environ['EARLIER'])\n" + (
        "open('/data/' + os.environ['MINE'], 'w')\n" + OWN_SCRIPT
    )
    runs = []
    with existing(lab, theirs(lab)):
        for mine, earlier, writable in [("a", "none", []), ("b", "a", ["data"])]:
            runtime, pod = with_volume(DATA, python_image(lab), script)
            pod["containers"][0]["env"] = [
                {"name": "MINE", "value": mine},
                {"name": "EARLIER", "value": earlier},
            ]
            runtime["spec"]["mlPolicy"]["numNodes"] = 2
            with existing(lab, runtime):
                runs.append(run_c21(mlconform, writable=writable))
    refused, allowed = runs
    assert refused.verdicts == {"C21": "error"}, refused.output
    assert (
        f"C21 mounts data read-only. Name each that your script must write to in {KEY}"
        in refused.case("C21")["reason"]
    )
    assert allowed.verdicts == {"C21": "pass"}, allowed.output
    assert left_out(allowed) == ["Resuming on several nodes", "The weights"]


@pytest.mark.lab
@pytest.mark.full
def test_an_init_container_that_cannot_write_names_the_key(mlconform, lab, tmp_path):
    tmp_path.chmod(0o777)
    runtime, pod = with_volume({"hostPath": {"path": str(tmp_path)}}, python_image(lab))
    pod["initContainers"] = [pod["containers"][0] | {"name": "first", "command": ["sh", "-c", ": > /data/x"]}]
    with existing(lab, runtime):
        ran = run_c21(mlconform)
    assert "its init container first exited" in ran.case("C21")["reason"], ran.output
    assert KEY in ran.case("C21")["reason"]
    assert not (tmp_path / "x").exists()


@pytest.mark.lab
@pytest.mark.full
@pytest.mark.parametrize(("when", "verdict"), [("true", "skip"), ("!request.dryRun", "error")])
def test_a_volume_that_a_webhook_adds_needs_the_key_too(mlconform, lab, when, verdict):
    runtime, _ = with_volume({"emptyDir": {}}, python_image(lab))
    volume = add("/spec/volumes/-", {"name": "home", **DATA})
    mount = add("/spec/containers/0/volumeMounts/-", {"name": "home", "mountPath": "/home"})
    is_theirs = f"{when} && object.spec.volumes.exists(one, one.name == 'data' && has(one.emptyDir))"
    with existing(lab, runtime), admission(lab, "", "pods", volume, mount, when=is_theirs):
        ran = run_c21(mlconform)
    assert ran.verdicts == {"C21": verdict}, ran.output
    assert "write to home" in ran.case("C21")["reason"]
    assert KEY in ran.case("C21")["reason"]
