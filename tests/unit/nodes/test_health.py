"""C73 on what real machines' tools say: a sick device fails with its cause, and a sound one passes."""

import pytest

from tests.nodes.staged import COUNTER, NO_DRIVER, WIDTH, advice, judged, left_out, said, sample

L40S = {"product_name": "NVIDIA L40S", WIDTH: "8x", "fabric/state": "N/A", "fabric/status": "N/A"}


def test_a_sound_board_passes_with_nothing_left_out():
    result = judged("C73", said(sample({}, {}), sample({f"{COUNTER}sw_power_cap": "9000000 us"}, {})))
    assert result.verdict == "pass"
    assert left_out(result) == []


@pytest.mark.parametrize(
    ("field", "value", "words", "action"),
    [
        ("fabric/health/summary", "Unhealthy", "fabric's summary is Unhealthy", "check the link"),
        ("fabric/health/route_unhealthy", "True", "route_unhealthy is True", "check the link"),
        ("fabric/state", "In Progress", "fabric's state is In Progress", "retest"),
        ("ecc_errors/aggregate/sram_threshold_exceeded", "Yes", "NVIDIA's threshold for a return", "return"),
        ("ecc_errors/unrepairable_memory", "Yes", "cannot be repaired", "return"),
        ("gpu_recovery_action", "Reset", "the action Reset", "retest"),
        ("gpu_recovery_action", "Drain and Reset", "the action Drain and Reset", "retest"),
        ("gpu_reset_status/reset_required", "Yes", "asks for a reset", "retest"),
        ("ecc_errors/channel_repair_pending", "Yes", "channel's repair is pending", "retest"),
        ("fb_memory_usage/total", "GPU is lost", "the GPU is lost", "return"),
        ("ecc_mode/current_ecc", "Disabled", "ECC is off", "change a setting"),
        (f"{COUNTER}hw_power_brake", "301 us", "held down by hw_power_brake_slowdown", "return"),
        (f"{COUNTER}sw_therm_slowdown", "9000000 us", "held down by sw_thermal_slowdown", "retest"),
        (WIDTH, "8x", "has 8 lanes, and its peers have 16", "retest"),
    ],
)
def test_a_sick_device_fails_with_its_cause(field, value, words, action):
    result = judged("C73", said(sample({}, {}, when="before the load"), sample({}, {field: value})))
    assert result.verdict == "fail"
    assert "device 1 (GPU-1)" in result.reason
    assert words in result.reason
    assert advice(result) == action


def test_a_graver_problem_does_not_hide_behind_a_setting():
    result = judged(
        "C73",
        said(sample({"ecc_mode/current_ecc": "Disabled"}, {"remapped_rows/remapped_row_failure": "Yes"})),
    )
    assert "a row remap has failed" in result.reason
    assert advice(result) == "return"


def test_a_device_that_drops_out_of_the_list_fails():
    assert "lists 1 devices of 2" in judged("C73", said(sample({}, {}), sample({}))).reason


def test_a_device_that_is_too_sick_for_the_load_still_fails():
    result = judged("C73", said(sample({"fabric/state": "In Progress"}, {}), unusable=NO_DRIVER))
    assert result.verdict == "fail"
    assert "In Progress" in result.reason


def test_sound_readings_without_a_load_are_no_pass():
    result = judged("C73", said(sample({}, {}), unusable=NO_DRIVER))
    assert result.verdict == "error"
    assert NO_DRIVER in result.reason


@pytest.mark.parametrize(
    ("name", "before", "after", "words"),
    [
        ("NVIDIA H100 80GB HBM3", [18, 18], [14, 14], "its NVLinks fell from 18 to 14"),
        ("NVIDIA H100 PCIe", [12, 12], [8, 8], "its NVLinks fell from 12 to 8"),
        ("NVIDIA H100 80GB HBM3", [0, 0], [0, 0], "all its NVLinks are down"),
        ("NVIDIA B200", [18, 0], [18, 0], "it has 0 NVLinks up, and its peers have 18"),
        ("NVIDIA H100 80GB HBM3", [0], [0], ""),
        ("NVIDIA H100 PCIe", [12, 12, 0], [12, 12, 0], ""),
        ("NVIDIA L40S", [0, 0], [0, 0], ""),
    ],
)
def test_nvlinks_are_held_to_the_board(name, before, after, words):
    gpus = [{"product_name": name}] * len(before)
    result = judged("C73", said(sample(*gpus, nvlinks=before), sample(*gpus, nvlinks=after)))
    assert result.verdict == ("fail" if words else "pass")
    assert words in result.reason


def test_half_the_lanes_pass_where_the_peers_have_as_few():
    narrow = said(sample(L40S, nvlinks=[0]))
    result = judged("C73", narrow, narrow)
    assert result.verdict == "pass"
    assert left_out(result) == ["Whether 8 PCIe lanes are enough"]


def test_half_the_lanes_fail_against_the_order():
    result = judged("C73", said(sample(L40S)), target={"cluster": {"order": {"pcie_width": 16}}})
    assert "has 8 lanes, and 16 were ordered" in result.reason


def test_half_the_lanes_fail_against_other_nodes_and_again_in_a_retest():
    narrow, wide = said(sample(L40S)), said(sample(L40S | {WIDTH: "16x"}))
    first = judged("C73", narrow, wide, wide)
    assert "has 8 lanes, and its peers have 16" in first.reason
    assert judged("C73", narrow, earlier=[first]).verdict == "fail"


def test_a_link_that_narrows_only_when_idle_passes():
    result = judged("C73", said(sample({}, {WIDTH: "2x"}, when="before the load"), sample({}, {})))
    assert result.verdict == "pass"
