"""C50 to C59 through the real command line."""

import json
import re

import pytest

KEYS = {"runpod": "MLCONFORM_LAB_RUNPOD_KEY", "vast": "MLCONFORM_LAB_VAST_KEY"}


@pytest.fixture(scope="module")
def whole_area(stand_ins, module_mlconform):
    return module_mlconform("run", "provider", "-n", "4", target={})


def test_every_case_passes_but_for_features_that_vast_lacks(whole_area):
    expected = {f"C{number}[{name}]": "pass" for number in range(50, 60) for name in KEYS}
    assert whole_area.verdicts == expected | {"C58[vast]": "skip", "C59[vast]": "skip"}, whole_area.output
    assert whole_area.case("C58[vast]")["reason_code"] == "unsupported"
    assert whole_area.code == 0


def test_only_the_device_goes_unchecked(whole_area, variant):
    gaps = {result["id"] for result in whole_area.report["cases"] if result["not_checked"]}
    assert gaps - {"C55[runpod]", "C55[vast]"} == {"C52[runpod]", "C52[vast]"}
    assert "counted_only" in whole_area.case(f"C52[{variant}]")["not_checked"][0]["reason"]
    quoted = whole_area.case(f"C56[{variant}]")["metrics"]["quoted_usd_per_hour"]
    assert quoted == pytest.approx({"runpod": 0.576, "vast": 0.35}[variant], abs=0.02)


def test_the_estimate_comes_first_and_each_cost_covers_the_bill(whole_area, meters):
    assert re.search(r"Estimate: \$\d.*?C5\d", whole_area.stdout, re.S)
    assert whole_area.stdout.index("Estimate") < whole_area.stdout.index("C5")
    costs = {result["id"]: result["metrics"].get("cost_usd", 0) for result in whole_area.report["cases"]}
    assert all(costs[f"C{number}[{name}]"] > 0 for number in range(52, 58) for name in KEYS)
    assert costs["C50[vast]"] == 0
    billed = sum(row["usd"] for row in meters(whole_area.report["run_id"]))
    assert 0 < billed <= sum(costs.values())


def test_no_meter_runs_afterwards_and_sweep_finds_nothing(whole_area, meters, mlconform):
    run_id = whole_area.report["run_id"]
    assert meters(run_id)
    assert not any(row["running"] for row in meters(run_id))
    swept = mlconform("sweep", "--run", run_id, target={})
    assert "0 to remove" in swept.stdout, swept.output


def test_c53_kills_one_process_and_reattaches_from_another(whole_area, variant):
    result = whole_area.case(f"C53[{variant}]")
    first, second = (result["metrics"][f"{which}_client_pid"] for which in ("first", "second"))
    assert first != second
    events = [event["text"] for event in result["events"] if event["lane"] == "client"]
    assert events[:3] == [f"process {first}", "exit status -9", f"process {second}"]
    evidence = whole_area.out / "evidence" / f"C53[{variant}]"
    assert json.loads((evidence / "handle.json").read_text())["provider"] == variant
    calls = re.findall(rf"\(process {second}\) +[\d.]+ > (\w+)", (evidence / "http.log").read_text())
    assert set(calls) == {"GET"}


def test_no_key_or_signature_reaches_any_output(whole_area, stand_ins, lab):
    written = whole_area.output + "".join(f.read_text() for f in whole_area.out.rglob("*") if f.is_file())
    keys = [stand_ins[name]["key"] for name in KEYS] + [lab.started("s3").info["secret_key"]]
    assert [key for key in (*keys, "X-Amz-Signature", "MLC_PROGRAM") if key in written] == []


def test_without_credentials_every_case_skips_and_names_them(stand_ins, mlconform):
    unset = {name: {"key_env": f"UNSET_{name.upper()}_KEY"} for name in KEYS}
    storage = {"secret_key_env": "UNSET_BUCKET_SECRET"}
    ran = mlconform("run", "provider", target={"provider": {**unset, "storage": storage}})
    assert ran.code == 0
    assert len(ran.report["cases"]) == 20
    for result in ran.report["cases"]:
        assert result["verdict"] == "skip"
        assert result["reason_code"] == "no_credentials"
        assert f"UNSET_{result['id'][4:-1].upper()}_KEY" in result["reason"]
    assert "UNSET_BUCKET_SECRET" in ran.case("C52[vast]")["reason"]


def test_with_a_wrong_key_every_case_is_an_error(stand_ins, mlconform, meters):
    ran = mlconform("run", "provider", target={}, env=dict.fromkeys(KEYS.values(), "not-the-right-key"))
    assert ran.code == 3
    assert list(ran.verdicts.values()) == ["error"] * 20
    assert f"{KEYS['vast']} was refused" in ran.case("C52[vast]")["reason"]
    assert "not-the-right-key" not in ran.output
    assert meters(ran.report["run_id"]) == []


def test_a_wrong_bucket_key_is_an_error_before_anything_is_rented(stand_ins, mlconform, meters):
    ran = mlconform("run", "C52", target={}, env={"MLCONFORM_LAB_S3_SECRET": "not-the-right-secret"})
    assert ran.code == 3, ran.output
    assert ran.case("C52[vast]")["reason_code"] == "credentials"
    assert "MLCONFORM_LAB_S3_SECRET" in ran.case("C52[vast]")["reason"]
    assert meters(ran.report["run_id"]) == []
    assert ran.report["leftovers"] == []


def test_without_a_cap_nothing_is_rented(stand_ins, mlconform, meters):
    ran = mlconform("run", "provider", target={"spending": None})
    passed = {case for case, verdict in ran.verdicts.items() if verdict != "skip"}
    assert passed == {"C50[runpod]", "C50[vast]", "C51[runpod]", "C51[vast]"}
    assert "spending" in ran.case("C57[vast]")["reason"]
    assert meters(ran.report["run_id"]) == []


@pytest.mark.parametrize("variant", ["runpod", pytest.param("vast", marks=pytest.mark.full)])
def test_at_the_cap_the_run_stops_and_tears_down(stand_ins, mlconform, meters, variant):
    other = next(name for name in KEYS if name != variant)
    two_seconds = {"max_usd": None, "max_gpu_hours": 2 / 3600}
    ran = mlconform("run", "C54-C56", target={"spending": two_seconds, "provider": {other: None}})
    assert ran.code == 3
    assert [result["reason_code"] for result in ran.report["cases"]] == ["spending_cap"] * 3
    assert [row["running"] for row in meters(ran.report["run_id"])] == [False]
    assert ran.report["leftovers"] == []


@pytest.mark.parametrize(
    ("case", "fault"),
    [
        ("C56", "first-delete-ignored"),
        pytest.param("C52", "crossed-result", marks=pytest.mark.full),
        pytest.param("C57", "second-page-omitted", marks=pytest.mark.full),
    ],
)
def test_the_meters_stop_after_a_failure(stand_ins, lab, mlconform, meters, case, fault):
    with lab.switch("provider", fault):
        ran = mlconform("run", case, target={"timeouts": {"provider": {"gone": 1, "settle": 0.5}}})
    assert ran.code == 1, ran.output
    assert list(ran.verdicts.values()) == ["fail", "fail"]
    assert {row["running"] for row in meters(ran.report["run_id"])} == {False}


def test_preview_shows_both_requests_and_rents_nothing(stand_ins, mlconform, meters):
    before = len(meters())
    ran = mlconform("preview", "C59", target={})
    assert ran.code == 0, ran.output
    assert all(text in ran.stdout for text in ("/serverless", "LORA_MODULES", "/asks/OFFER/", '"ttl"'))
    assert len(meters()) == before


def test_a_machine_with_no_gpu_fails_c52_in_the_drivers_words(stand_ins, mlconform):
    ran = mlconform("run", "C52", target={"provider": {"counted_only": False}})
    for result in ran.report["cases"]:
        assert result["verdict"] == "fail"
        assert result["failed_step"] == "It computes on the device"
        assert "libcuda.so.1" in result["reason"] or "cuInit" in result["reason"]
    assert len(ran.report["cases"]) == 2
