"""Who gets what, in large and in drawn cohorts, and its bars."""

import json
import random
from pathlib import Path

import pytest

from harness.queues.model.shares import borrowing_all, share_of
from harness.queues.reading.from_files import read_setup
from harness.report import manifest_check
from harness.report.sections.queues import who_gets_what
from tests.check.production import production
from tests.check.setups import GPU, KUEUE, flavor, groups, kube_object, queue, written


def drawn(draw):
    def quota():
        owned = draw.randint(0, 8)
        limits = {"borrowingLimit": draw.randint(0, 6), "lendingLimit": draw.randint(0, owned)}
        return {"gpu": {GPU: (owned, {key: limits[key] for key in limits if draw.random() < 0.6})}}

    inner = [
        kube_object(KUEUE, "Cohort", name, spec={"parentName": "top", "resourceGroups": groups(quota())})
        for name in "ab"
    ]
    queues = [
        queue(f"q{index}", quota(), draw.choice(["top", "a", "b"])) for index in range(draw.randint(2, 6))
    ]
    return [flavor("gpu"), *inner, *queues]


@pytest.mark.parametrize("seed", range(40))
def test_a_guarantee_is_what_is_left_once_the_others_have_borrowed_in_turn(tmp_path, seed):
    setup, _ = read_setup([str(written(tmp_path, drawn(random.Random(seed))))])
    for owner in setup.queues.values():
        ((fr, guaranteed),) = share_of(setup, owner).guaranteed.items()
        assert guaranteed == min(owner.nominal[fr], owner.available(fr, borrowing_all(setup, owner)))


def test_the_result_grows_no_faster_than_the_cohort(static, tmp_path):
    def judged(count):
        queues = (queue(f"team-{index:03}", {"gpu": {GPU: 4}}, "all", "Any") for index in range(count))
        return static(written(tmp_path, [flavor("gpu"), *queues]))

    small, large = judged(30), judged(300)
    assert len(json.dumps(large)) < 11 * len(json.dumps(small))
    assert len(large["queues"][0]["preempted_by"]) + large["queues"][0]["more_preemptors"] == 299


def charts_of(result):
    drawings = [block for block in who_gets_what(result).blocks if hasattr(block, "template")]
    return {(one.title, chart["flavor"]): chart for one in drawings for chart in one.values["charts"]}


def test_each_cohorts_accelerators_are_drawn_by_flavor(static, tmp_path):
    setup = production()
    setup["inference"]["spec"]["resourceGroups"][0]["flavors"][0]["resources"][2]["lendingLimit"] = 24
    charts = charts_of(static(written(tmp_path, setup.values())))
    bars = charts["Accelerators in cohort company", "a100"]["bars"]
    assert [flavor for _, flavor in charts] == ["a100", "h100"]
    assert [(bar["name"], bar["owns"], bar["lends"], bar["borrows"]) for bar in bars] == [
        ("inference", 64, 24, 0),
        ("experiments", 48, 48, 40),
        ("Cohort company", 16, 16, 0),
    ]


def test_a_stored_check_json_still_gives_every_view(tmp_path):
    stored = json.loads(
        (Path(__file__).parents[2] / "stored" / "8b7ee84" / "check" / "check.json").read_text()
    )
    report = manifest_check.report_of(stored)
    manifest_check.write(stored, report, tmp_path)
    assert report.exit_code == stored["exit_code"]
    assert any(line.startswith("FAIL ") for line in manifest_check.as_lines(stored, report))
    assert "Accelerators in cohort shared" in (tmp_path / "report.html").read_text()
