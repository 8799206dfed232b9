"""What C62 to C68 make of what they read. No device was at hand: the values are in the vendors' formats."""

import pytest

from harness.core import Failure, Inconclusive
from harness.core.target import Target
from harness.kube.objects import labels_for
from harness.kube.operators.autoscaling.operator import over_budget
from harness.kube.operators.autoscaling.pools import keeps_a_node
from harness.kube.operators.devices import readings
from harness.kube.operators.devices.isolation import DeviceView, judge_different, judge_each_sees_one
from harness.kube.operators.devices.operator import shares_devices
from harness.kube.operators.devices.versions import advertised, judge_versions
from harness.kube.operators.sandbox.kernels import KernelSeen, judge_apart

DCGM = 'gpu="0",UUID="GPU-5fd4",device="nvidia0",modelName="NVIDIA H100 80GB HBM3",Hostname="a"'
AMD = 'gpu_id="3",serial_number="692251001124",card_model="102-G30211-0C",hostname="a"'
OURS = 'namespace="run",pod="holder"'
RENAMED = 'namespace="gpu-operator",pod="exporter",exported_namespace="run",exported_pod="holder"'


def read(use, memory, labels):
    page = f"# HELP x y\nother_metric 1\n{use[0]}{{{labels}}} {use[1]}\n{memory[0]}{{{labels}}} {memory[1]}\n"
    [reading] = readings.readings_of(readings.parse_exposition(page))
    return reading


def dcgm(use, mebibytes):
    return read(("DCGM_FI_DEV_GPU_UTIL", use), ("DCGM_FI_DEV_FB_USED", mebibytes), f"{DCGM},{OURS}")


@pytest.mark.parametrize("pod", [OURS, RENAMED])
@pytest.mark.parametrize(
    ("use", "memory", "device"),
    [
        (("DCGM_FI_DEV_GPU_UTIL", 75), ("DCGM_FI_DEV_FB_USED", 1024), DCGM),
        (("DCGM_FI_DEV_GPU_UTIL_RATIO", 0.75), ("DCGM_FI_DEV_FB_USED_BYTES", "1.073741824e+09"), DCGM),
        (("DCGM_FI_PROF_GR_ENGINE_ACTIVE", 0.75), ("DCGM_FI_DEV_FB_USED", 1024), f'{DCGM},GPU_I_ID="7"'),
        (("gpu_gfx_activity", 75), ("gpu_used_vram", 1074), AMD),
        (("amd_gpu_gfx_activity", 75), ("amd_gpu_used_vram", 1074), AMD),
    ],
)
def test_every_vendors_names_give_the_same_reading(use, memory, device, pod):
    reading = read(use, memory, f"{device},{pod}")
    assert reading.use == 75
    assert reading.memory == pytest.approx(2**30, rel=0.001)
    assert reading.pods == {"run/holder"}


@pytest.mark.parametrize(
    ("use", "mebibytes", "risen"), [(99, 800, True), (0, 4, False), (99, 4, False), (5, 800, False)]
)
def test_both_figures_must_rise(use, mebibytes, risen):
    assert readings.has_risen(dcgm(0, 4), dcgm(use, mebibytes)) == risen


@pytest.mark.parametrize(
    ("use", "mebibytes", "fallen"), [(2, 4, True), (99, 4, False), (0, 800, False), ("NaN", 4, False)]
)
def test_both_figures_must_fall(use, mebibytes, fallen):
    assert readings.has_fallen(dcgm(0, 4), dcgm(99, 800), dcgm(use, mebibytes)) == fallen


def node(**labels):
    return {"metadata": {"name": "a", "labels": labels}}


def dra(driver, on="a"):
    attributes = {"driverVersion": {"version": driver}, "cudaDriverVersion": {"version": "13.0.0"}}
    return [{"spec": {"nodeName": on, "driver": "gpu.nvidia.com", "devices": [{"attributes": attributes}]}}]


FULL = {"nvidia.com/cuda.driver-version.full": "580.65.06", "nvidia.com/cuda.runtime-version.full": "13.0"}
PARTS = {
    "nvidia.com/cuda.driver.major": "580",
    "nvidia.com/cuda.driver.minor": "65",
    "nvidia.com/cuda.driver.rev": "06",
}
FOUND = {"driver": "580.65.06", "cuda": "13.0", "why": None}


@pytest.mark.parametrize(
    ("labels", "slices", "found", "complaint"),
    [
        (FULL, [], FOUND, None),
        (PARTS, dra("570.1.1", on="b"), FOUND, None),
        ({}, dra("580.65.6"), FOUND, None),
        ({"amd.com/gpu.driver-version": "6.10.5"}, [], {"driver": "6.10.5", "cuda": None}, None),
        (FULL, [], FOUND | {"driver": "580.82.07"}, "has driver 580.65.06, and a pod there finds 580.82.07"),
        (FULL, [], FOUND | {"cuda": "12.8"}, "has CUDA 13.0"),
        (FULL, dra("570.172.8"), FOUND, "By the DRA attribute driverVersion"),
        (
            FULL,
            [],
            {"driver": None, "cuda": None, "why": "NVML: Driver/library version mismatch"},
            "mismatch",
        ),
        ({}, [], FOUND, "advertises no driver version"),
    ],
)
def test_every_advertised_version_must_be_the_pods(labels, slices, found, complaint):
    said = advertised(node(**labels), slices)
    if complaint:
        with pytest.raises(Failure, match=complaint):
            judge_versions("a", said, found)
    else:
        assert said
        judge_versions("a", said, found)


def judge_pair(first, second, resource="nvidia.com/gpu"):
    views = {"one": DeviceView(*first), "two": DeviceView(*second)}
    judge_each_sees_one(views, resource)
    judge_different(views)


@pytest.mark.parametrize(
    ("first", "second", "complaint"),
    [
        ((["5fd4"], ["/dev/nvidia0"]), (["a1b2"], ["/dev/nvidia5"]), None),
        ((["mig1"], ["/dev/nvidia0"]), (["mig2"], ["/dev/nvidia0"]), None),
        (([], ["/dev/dri/renderD128"]), ([], ["/dev/dri/renderD136"]), None),
        ((["5fd4", "a1b2"], ["/dev/nvidia0", "/dev/nvidia1"]), (["a1b2"], []), "asked for one device"),
        ((["5fd4"], ["/dev/nvidia0", "/dev/nvidia1"]), (["a1b2"], []), "/dev/nvidia1"),
        ((["5fd4"], ["/dev/nvidia0"]), (["5fd4"], ["/dev/nvidia0"]), "both have 5fd4"),
        ((["5fd4"], ["/dev/nvidia0"]), ([], []), "can reach: none"),
    ],
)
def test_each_pod_must_reach_one_device_of_its_own(first, second, complaint):
    if complaint:
        with pytest.raises(Failure, match=complaint):
            judge_pair(first, second)
    else:
        judge_pair(first, second)


def test_an_unknown_vendors_device_is_not_judged_missing():
    with pytest.raises(Inconclusive):
        judge_pair(([], []), ([], []), "acme.test/npu")


def test_a_node_that_shares_its_devices_on_purpose_is_passed_over():
    assert shares_devices(node(**{"nvidia.com/gpu.sharing-strategy": "time-slicing"}))
    assert shares_devices(node(**{"nvidia.com/gpu.replicas": "4"}))
    assert not shares_devices(
        node(**{"nvidia.com/gpu.sharing-strategy": "none", "nvidia.com/gpu.replicas": "1"})
    )


HOST = KernelSeen("a", "6.8.0", "Linux version 6.8.0", "0b1e")


@pytest.mark.parametrize(
    ("inside", "outcome"),
    [
        (("4.4.0", "Linux version 4.4.0", "77aa"), None),
        (("4.4.0", "Linux version 4.4.0", None), None),
        (("6.8.0", "Linux version 6.8.0", "77aa"), None),
        (("6.8.0", "Linux version 6.8.0", "0b1e"), Failure),
        (("2.6.68", "Linux version 6.8.0", "0b1e"), Failure),
        (("2.6.68", "Linux version 6.8.0", None), Inconclusive),
    ],
)
def test_a_sandbox_is_known_by_its_boot_id_first(inside, outcome):
    if outcome:
        with pytest.raises(outcome):
            judge_apart(KernelSeen("a", *inside), HOST)
    else:
        judge_apart(KernelSeen("a", *inside), HOST)


@pytest.mark.parametrize(
    ("spending", "price", "advice"),
    [
        (None, 30, "Set spending"),
        ({"max_usd": 100}, None, "usd_per_node_hour"),
        ({"max_usd": 20}, 30, "max_usd to 25.00"),
        ({"max_usd": 100, "max_gpu_hours": 6}, 30, "max_gpu_hours to 6.67"),
        ({"max_gpu_hours": 7}, None, None),
    ],
)
def test_a_node_is_asked_for_only_if_its_whole_cost_fits(spending, price, advice):
    test = {"node_selector": {"pool": "a"}, "max_nodes": 1, "usd_per_node_hour": price}
    target = Target.model_validate({"spending": spending, "cluster": {"context": "c", "scale_test": test}})
    said = over_budget(target, target.cluster.scale_test)
    assert advice in said if advice else said is None


def test_only_a_live_pod_of_a_workload_keeps_a_node():
    def pod(phase, owner):
        return {"metadata": {"ownerReferences": [{"kind": owner}]}, "status": {"phase": phase}}

    kinds = [("Running", "ReplicaSet"), ("Succeeded", "Job"), ("Running", "DaemonSet"), ("Running", "Node")]
    assert [keeps_a_node(pod(*kind)) for kind in kinds] == [True, False, False, False]


def test_a_monitor_gets_the_labels_that_prometheus_selects():
    rules = [{"key": "team", "operator": "In", "values": ["ml"]}, {"key": "off", "operator": "DoesNotExist"}]
    assert labels_for({"matchLabels": {"release": "kps"}, "matchExpressions": rules}) == {
        "release": "kps",
        "team": "ml",
    }
