"""What C56 and C58 make of a bill."""

import pytest

NO_METER = {name: {"meter_url": None} for name in ("runpod", "vast")}


@pytest.mark.parametrize(
    ("switch", "why"),
    [("bill-lags", "within"), pytest.param("key-cannot-read-bills", "HTTP 403", marks=pytest.mark.full)],
)
def test_a_bill_that_cannot_be_read_is_not_checked(stand_ins, lab, mlconform, switch, why):
    target = {"provider": NO_METER, "timeouts": {"provider": {"bill": 0.3, "silence": 1}}}
    with lab.switch("provider", switch):
        ran = mlconform("run", "C56", target=target)
    assert ran.verdicts == {"C56[runpod]": "pass", "C56[vast]": "pass"}, ran.output
    for result in ran.report["cases"]:
        gaps = {gap["check"]: why in gap["reason"] for gap in result["not_checked"]}
        assert gaps == {"Billing ends": True, "The bill matches the quote": True}


@pytest.mark.parametrize("meter", [{}, {"meter_url": None}])
@pytest.mark.full
def test_an_overcharge_that_is_posted_only_in_part_is_not_passed(stand_ins, lab, mlconform, meter):
    providers = {"runpod": meter, "vast": None}
    target = {"provider": providers, "timeouts": {"provider": {"bill": 0.3, "silence": 1}}}
    with lab.switch("provider", "overbilled"), lab.switch("provider", "bill-posted-in-part"):
        result = mlconform("run", "C56", target=target).case("C56[runpod]")
    gaps = {gap["check"]: gap["reason"] for gap in result["not_checked"]}
    assert "Its bill is no more than was quoted" not in [step["name"] for step in result["steps"]]
    assert "may be posted only in part" in gaps["The bill matches the quote"]
    assert ("Billing ends" in gaps) == bool(meter)


@pytest.mark.full
def test_idle_workers_are_reported_and_judged_only_by_a_meter(stand_ins, lab, mlconform):
    with lab.switch("provider", "idle-worker-billed"):
        metered = mlconform("run", "C58", "--target", "lab").case("C58[runpod]")
        blind = mlconform("run", "C58", target={"provider": NO_METER}).case("C58[runpod]")
    assert metered["reason_code"] == "assumption"
    assert blind["metrics"]["idle_workers"] == 1
    assert "assumed" in blind["not_checked"][0]["reason"]


@pytest.mark.full
def test_with_no_meter_the_providers_own_bill_shows_whether_charges_stop(stand_ins, lab, mlconform):
    # Vast's bill moves in tenths of a cent, which takes this card two seconds.
    providers = NO_METER | {"vast": {"meter_url": None, "gpu": "H100 SXM"}}
    target = {"provider": providers, "timeouts": {"provider": {"silence": 6, "stop": 4}}}
    sound = mlconform("run", "C56", "-n", "2", target=target)
    assert [(r["verdict"], r["not_checked"]) for r in sound.report["cases"]] == [("pass", [])] * 2, (
        sound.output
    )
    with lab.switch("provider", "bill-continues"):
        broken = mlconform("run", "C56", "-n", "2", target=target)
    assert [r["failed_step"] for r in broken.report["cases"]] == ["Its bill has stopped growing"] * 2
