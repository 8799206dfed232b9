"""Which of the user's volumes C21 makes read-only."""

import pytest

from harness.core.errors import Skip
from harness.core.support.nested import mappings
from harness.kube.own.volumes import KEY, Volumes
from harness.lab.components.trainer.residents import OWN_SCRIPT, own_runtime
from tests.check.test_own_script import jobs_of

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
