"""C21 lets the user's script write only to what ends with its pod, and to what the target names."""

import pytest

from harness.core.errors import Skip
from harness.core.support.nested import mappings
from harness.kube.operators.trainer.own_volumes import KEY, Volumes
from harness.lab.cluster.api import kube_object
from harness.lab.components.trainer.residents import OWN_SCRIPT, own_runtime
from harness.lab.faults.tools import add, admission, existing, python_image
from tests.check.test_own_script import INTERRUPTIONS, jobs_of, left_out
from tests.lab.kubectl import claim

DATA = {"persistentVolumeClaim": {"claimName": "theirs"}}


def with_volume(source, image="image", script=OWN_SCRIPT):
    runtime = own_runtime(image, "with-data", script)
    pod = jobs_of(runtime)[0]["template"]["spec"]["template"]["spec"]
    pod["volumes"] = [{"name": "data", **source}]
    pod["containers"][0]["volumeMounts"] = [{"name": "data", "mountPath": "/data"}]
    return runtime, pod


def guarded(runtime, job=None, writable=()):
    return Volumes(writable, "ours", "mlc-run").guarded(runtime, job or {})


def read_only(data):
    return [
        mount.get("readOnly", False) for holder in mappings(data) for mount in holder.get("volumeMounts", [])
    ]


def volumes_in(data):
    return [volume for holder in mappings(data) for volume in holder.get("volumes", [])]


@pytest.mark.parametrize("source", [DATA, {"nfs": {}}, {"csi": {}}, {"hostPath": {}}, {"notInventedYet": {}}])
def test_what_lasts_is_read_only_in_every_container_unless_it_is_named(source):
    runtime, pod = with_volume(source)
    pod["containers"].append({"name": "side", "volumeMounts": [{"name": "data", "mountPath": "/a"}]})
    pod["initContainers"] = [{"name": "first", "volumeMounts": [{"name": "data", "mountPath": "/b"}]}]
    assert read_only(guarded(runtime)[0]) == [True, True, True]
    assert guarded(runtime, writable=["data"])[0] == runtime


@pytest.mark.parametrize("source", [{"emptyDir": {}}, {"ephemeral": {}}, {"configMap": {}}, {}])
def test_what_ends_with_the_pod_is_left_alone(source):
    runtime, _ = with_volume(source)
    assert guarded(runtime)[0] == runtime


def test_a_claim_is_read_only_at_its_source_which_covers_block_devices_and_fs_group():
    (volume,) = volumes_in(guarded(with_volume(DATA)[0])[0])
    assert volume["persistentVolumeClaim"] == {"claimName": "theirs", "readOnly": True}


def test_what_the_host_mounts_below_a_host_path_is_read_only_too():
    runtime, pod = with_volume({"hostPath": {"path": "/mnt"}})
    pod["containers"][0]["volumeMounts"][0]["mountPropagation"] = "Bidirectional"
    (mount,) = (one for one in mappings(guarded(runtime)[0]) if "mountPath" in one)
    assert mount == {
        "name": "data",
        "mountPath": "/data",
        "readOnly": True,
        "recursiveReadOnly": "IfPossible",
    }


def test_a_patch_of_the_job_can_neither_swap_a_volume_nor_mount_one_to_write():
    runtime, _ = with_volume({"emptyDir": {}})
    mount = {"name": "data", "mountPath": "/more"}
    override = {"volumes": [{"name": "data", **DATA}], "containers": [{"volumeMounts": [mount]}]}
    assert read_only(list(guarded(runtime, {"spec": {"podTemplateOverrides": [{"spec": override}]}}))) == [
        True,
        True,
    ]


@pytest.mark.parametrize("binding", [{}, {"volumeName": "theirs"}, {"selector": {"matchLabels": {"a": "b"}}}])
def test_a_claim_that_jobset_makes_is_writable_only_if_its_volume_is_new(binding):
    runtime, pod = with_volume({})
    del pod["volumes"]
    template = {"metadata": {"name": "data"}, "spec": binding}
    runtime["spec"]["template"]["spec"]["volumeClaimPolicies"] = [{"templates": [template]}]
    if binding:
        with pytest.raises(Skip, match=KEY):
            guarded(runtime)
    else:
        assert read_only(guarded(runtime)[0]) == [False]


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
    assert left_out(allowed) == ["Resuming on several nodes", INTERRUPTIONS, "The weights"]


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
