"""C70, C71 and C75 call a node bad only when the fault cannot be the pod's, the image's or the target's."""

import pytest

from harness.nodes.checks.across import AcrossCheck, across_job
from harness.nodes.jobs.gang import Outcome
from harness.nodes.jobs.results import NodeResult
from harness.nodes.judgement.models import unmet_words
from harness.nodes.judgement.transport import transport_in
from harness.nodes.keys import Order
from harness.nodes.node_state import why_not_whole
from harness.nodes.on_device.replay import ReplayedLauncher
from harness.nodes.on_device.verdicts import run_hardware_case, verdict_on
from tests.nodes.staged import H100, advice, case_on, judged, left_out, node, said, sample

EIGHT = sample(*[{}] * 8)


def ordered(**order):
    return {"cluster": {"order": order}}


@pytest.mark.parametrize(
    ("order", "name", "matches"),
    [
        ("HGX H100", H100, True),
        ("8x H100 SXM5 80 GB", H100, True),
        ("HGX B200", "NVIDIA B200", True),
        ("H200 141GB", "NVIDIA H200", True),
        ("B300 SXM", "NVIDIA B300 SXM6 AC", True),
        ("GB200 NVL72", "NVIDIA GB200", True),
        ("NVIDIA T4", "Tesla T4", True),
        ("A100 SXM", "NVIDIA A100-SXM4-80GB", True),
        ("L40S PCIe", "NVIDIA L40S", True),
        ("H200 SXM", "NVIDIA H200 NVL", False),
        ("HGX H200", "NVIDIA H200 NVL", False),
        ("H200 NVL", "NVIDIA H200", False),
        ("HGX H100", "NVIDIA H100 PCIe", False),
        ("HGX B200", "NVIDIA GB200", False),
        ("GB200 NVL72", "NVIDIA B200", False),
        ("A100 80GB", "NVIDIA A100-SXM4-40GB", False),
        ("H200 288GB", "NVIDIA H200", False),
    ],
)
def test_an_order_is_matched_as_it_is_sold(order, name, matches):
    assert bool(unmet_words(name, order, 150e9)) != matches


@pytest.mark.parametrize(
    ("listed", "gaps"), [("AMD Instinct MI300X", []), ("0x74a1", ["The devices' model"])]
)
def test_the_vendors_tool_names_a_device_that_torch_does_not_know(listed, gaps):
    log = said(sample({"product_name": listed}), name="AMD Radeon Graphics", memory_bytes=206e9)
    result = judged("C70", log, on=node(1), target=ordered(model="MI300X", accelerators=1, memory_gb=80))
    assert result.verdict == "pass"
    assert left_out(result) == gaps


@pytest.mark.parametrize(("order", "action"), [("HGX B200", "return"), ("H100 SMX", "retest")])
def test_a_slip_in_the_order_returns_no_node(order, action):
    result = judged("C70", said(sample({}, {})), target=ordered(model=order))
    assert result.verdict == "fail"
    assert advice(result) == action


def test_amds_partitions_are_not_devices_with_too_little_memory():
    log = said(sample({"product_name": "AMD Instinct MI300X"}), memory_bytes=24e9)
    result = judged("C70", log, on=node(1), target=ordered(memory_gb=192))
    assert result.verdict == "error"
    assert "partitioned" in result.reason


def test_time_slices_count_as_their_devices():
    sliced = node(32, {"nvidia.com/gpu.replicas": "4", "nvidia.com/gpu.sharing-strategy": "time-slicing"})
    assert judged("C70", said(EIGHT), on=sliced, target=ordered(accelerators=8)).verdict == "pass"
    assert (
        "16 ordered, 8 found" in judged("C70", said(EIGHT), on=sliced, target=ordered(accelerators=16)).reason
    )


def test_time_slices_without_a_label_are_untested():
    result = judged("C70", said(EIGHT), on=node(32), target=ordered(accelerators=8))
    assert result.verdict == "error"
    assert "nvidia.com/gpu.replicas=4" in result.reason


def test_time_slices_do_not_excuse_a_node_that_is_short():
    assert judged("C70", said(sample({}, {})), on=node(8), target=ordered(accelerators=8)).verdict == "fail"


@pytest.mark.parametrize(
    ("error", "action"),
    [
        ("CUDA error: uncorrectable ECC error encountered", "return"),
        ("it multiplied wrongly", "return"),
        ("CUDA error: CUDA-capable device(s) is/are busy or unavailable", "retest"),
    ],
)
def test_a_device_that_does_not_open_is_returned_only_if_it_is_sick(error, action):
    result = judged("C70", said(sample({}, {}), devices=[{"name": H100}, {"error": error}]))
    assert error in result.reason
    assert advice(result) == action


@pytest.mark.parametrize(
    ("given", "words"),
    [
        (node(0, **{"nvidia.com/mig-1g.10gb": 56}), "split by MIG"),
        (node(7, {"cloud.google.com/gke-gpu-partition-size": "1g.5gb"}), "split by MIG"),
        (node(8, {"cloud.google.com/gke-gpu-sharing-strategy": "time-sharing"}), "shares its devices"),
        (node(8, {"nvidia.com/gpu.sharing-strategy": "mps", "nvidia.com/gpu.replicas": "4"}), "shares its"),
        (node(8, resource="amd.com/gpu"), "advertises amd.com/gpu, and no nvidia.com/gpu"),
    ],
)
def test_a_node_whose_devices_cannot_be_had_whole_says_why(given, words):
    assert words in why_not_whole(given, "nvidia.com/gpu")


def speed(tflops, name=H100, **more):
    return said(sample({"product_name": name}), **{"matmul_tflops": tflops, "memory_gb_s": 2500} | more)


def test_a_cluster_that_is_slow_throughout_fails_by_its_model():
    result = judged("C71", *[speed(300)] * 4)
    assert result.verdict == "fail"
    assert "below half of the 791 that its model is known to reach" in result.reason
    assert advice(result) == "retest"


def test_slow_memory_throughout_fails_too():
    assert "GB/s, below half" in judged("C71", *[speed(700, memory_gb_s=900)] * 4).reason


def test_one_slow_node_among_sound_ones_is_returned():
    assert advice(judged("C71", speed(500), *[speed(700)] * 3)) == "return"


@pytest.mark.parametrize("log", [speed(700), speed(55, "NVIDIA L4")], ids=["H100", "L4"])
def test_a_sound_device_of_a_known_model_passes_alone(log):
    result = judged("C71", log)
    assert result.verdict == "pass"
    assert left_out(result) == []


def test_a_limit_takes_the_place_of_the_models_figure():
    assert (
        judged("C71", speed(300), target={"limits": {"C71": {"matmul_tflops": {"min": 250}}}}).verdict
        == "pass"
    )


@pytest.mark.parametrize(
    ("log", "target"),
    [
        (speed(30, "NVIDIA Z900"), None),
        (speed(80, "AMD Instinct MI300X", memory_bytes=24e9), None),
        (speed(30), {"cluster": {"nodes": {"load": {"matrix": 512}}}}),
    ],
    ids=["unknown model", "partition", "small load"],
)
def test_a_cluster_with_no_known_figure_says_what_was_not_checked(log, target):
    result = judged("C71", *[log] * 4, target=target)
    assert result.verdict == "pass"
    assert "Whether matmul_tflops is too low on every node alike" in left_out(result)


IB = ["NET/IB : Using [0]mlx5_0:1/IB [1]mlx5_1:1/IB [RO]; OOB eth0:10.0.0.1<0>", "Using network IB"]
ROCE = ["NET/IB : Using [0]mlx5_0:1/RoCE [RO]; OOB eth0:10.0.0.1<0>", "Using network IB"]
EFA = ["NET/OFI Selected provider is efa (found 32 nics)", "Using network Libfabric"]
RACK = [*IB, "Channel 00/0 : 3[3] -> 4[0] via P2P/MNNVL"]


@pytest.mark.parametrize(
    ("fabric", "lines", "expected"),
    [
        ("InfiniBand", IB, "pass"),
        ("InfiniBand NDR 400", IB, "pass"),
        ("RoCE v2", ROCE, "pass"),
        ("EFA", EFA, "pass"),
        ("NVLink", RACK, "pass"),
        ("InfiniBand", ROCE, "fail"),
        ("InfiniBand", EFA, "fail"),
        ("InfiniBand", RACK, "fail"),
        ("Slingshot", ["Using network Socket"], "fail"),
        ("InfiniBand", ["Using network IB"], "not checked"),
        ("InfiniBand", [*IB, *ROCE], "not checked"),
        ("InfiniBand", ["Using network FasTrak"], "not checked"),
        ("Slingshot", IB, "not checked"),
    ],
)
def test_the_fabric_is_compared_where_nccl_tells(fabric, lines, expected):
    transport = transport_in("".join(f"pod:7:7 [0] NCCL INFO {line}\n" for line in lines))
    case = case_on("C75", ordered(fabric=fabric))
    measured = NodeResult(notes={"transport": transport})
    result = verdict_on(case, lambda: AcrossCheck(case, measured, Order(fabric=fabric)).expect_fabric())
    assert ("not checked" if result.not_checked else result.verdict) == expected


@pytest.mark.parametrize(("nodes", "gaps"), [(3, []), (6, ["Its other links"])])
def test_links_that_no_pair_used_are_listed(nodes, gaps):
    case, names = case_on("C75"), "abcdef"[:nodes]
    outcome = Outcome.of(said(sample({}), busbw_gb_s=300, wrong_sums=0))
    launcher = ReplayedLauncher(case, dict.fromkeys(names, node()), dict.fromkeys(names, [outcome] * 9))
    result = verdict_on(case, lambda: run_hardware_case(launcher))
    assert result.verdict == "pass"
    assert left_out(result) == ["Whether busbw_gb_s is too low on every node alike", *gaps]


@pytest.mark.parametrize(("fabric", "setting"), [("InfiniBand", "0"), ("NVLink", None), (None, None)])
def test_two_nodes_of_a_rack_are_kept_to_the_ordered_fabric(fabric, setting):
    job = across_job(ReplayedLauncher(case_on("C75", ordered(fabric=fabric)), {}, {}))
    assert job.env.get("NCCL_MNNVL_ENABLE") == setting
