"""`compare` over a folder of several targets, on made-up reports."""

import json
import shutil
from datetime import UTC, datetime, timedelta

import pytest

from harness.report.history import changes
from harness.report.history.targets import judge_folder, judge_pair
from harness.report.store import write_report
from tests.stored.releases import FIRST

RELEASED = FIRST / "report.json"
LAYOUTS = {"old": "{night}-{name}", "new": "{night}/{name}", "by target": "{name}/{night}"}


@pytest.fixture
def nights(make_report, tmp_path):
    """Each night maps a target to its cases."""

    def write(*nights, layout="new", apart=timedelta(days=1)):
        for number, night in enumerate(nights):
            for place, (name, cases) in enumerate(night.items()):
                started = datetime(2030, 1, 1, tzinfo=UTC) + number * apart + timedelta(seconds=place)
                report = make_report(*cases, target={"name": name}, started=started)
                write_report(
                    report, tmp_path / LAYOUTS[layout].format(night=f"2030-01-0{number + 1}", name=name)
                )
        return tmp_path

    return write


SOUND = {name: ["C2 pass", "C12 pass"] for name in ("asia", "eu", "us")}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_target_that_regressed_is_named_though_it_did_not_run_last(nights, layout):
    history = judge_folder(nights(SOUND, SOUND | {"eu": ["C2 pass", "C12 fail"]}, layout=layout))
    assert history.exit_code == 1
    assert "asia  no regression\neu    regressed in C12\nus    no regression" in changes.as_text(
        history, draw_trend=True
    )
    assert "- **eu**: regressed in C12\n  - Regressions: C12 A title" in changes.as_markdown(history)
    assert [(each["target"], each["id"]) for each in changes.as_json(history)["regressions"]] == [
        ("eu", "C12")
    ]


@pytest.mark.parametrize("apart", [timedelta(days=1), timedelta(seconds=3)])
def test_a_target_with_no_run_tonight_is_named(nights, apart):
    history = judge_folder(nights(SOUND, {"asia": SOUND["asia"], "us": SOUND["us"]}, apart=apart))
    assert history.exit_code == 3
    assert changes.overall_headline(history) == "No run tonight: eu."


def test_running_one_target_again_does_not_make_the_others_absent(nights, make_report, tmp_path):
    nights(SOUND, SOUND)
    write_report(
        make_report(*SOUND["eu"], target={"name": "eu"}, started="2030-01-02T08:00Z"), tmp_path / "again"
    )
    assert judge_folder(tmp_path).exit_code == 0


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (["C1 fail"], ["C1 fail"]),
        (["C1 pass"], [{"flaky": True, "earlier_tries": [{"id": "C1", "title": "t", "verdict": "fail"}]}]),
    ],
)
def test_strict_fails_on_what_still_fails_or_is_flaky(nights, old, new):
    folder = nights({"eu": old}, {"eu": new})
    assert [judge_folder(folder, strict=strict).exit_code for strict in (False, True)] == [0, 1]
    assert judge_pair(folder / "2030-01-01/eu", folder / "2030-01-02/eu", strict=True).exit_code == 1


def test_a_baseline_catches_what_broke_before_last_night(nights):
    broken = SOUND | {"us": ["C2 fail", "C12 pass"]}
    folder = nights(SOUND, broken, broken)
    assert judge_folder(folder).exit_code == 0
    for history in (
        judge_folder(folder, folder / "2030-01-01"),
        judge_pair(folder / "2030-01-01", folder / "2030-01-03"),
    ):
        assert history.exit_code == 1
        assert changes.overall_headline(history) == "Failed: us."
    assert judge_folder(folder, folder / "2030-01-01" / "eu").exit_code == 3, "two targets have no baseline"


@pytest.mark.parametrize(("night", "keep", "code"), [(1, 0, 0), (2, 0.9, 0), (4, 0, 3), (4, 0.9, 3)])
def test_a_broken_report_matters_only_if_it_is_the_newest(nights, night, keep, code):
    folder = nights(*[{"eu": ["C2 pass"]}] * 4)
    file = folder / f"2030-01-0{night}" / "eu" / "report.json"
    file.write_text(file.read_text()[: int(keep * file.stat().st_size)])
    history = judge_folder(folder)
    assert history.exit_code == code
    assert len(history.targets[0].runs) == 3
    assert str(file) in history.warnings[0]


def test_runs_before_the_window_are_not_read_whole(nights):
    folder = nights(*[{"eu": ["C2 pass"]}] * 4)
    file = folder / "2030-01-01" / "eu" / "report.json"
    file.write_text(file.read_text().replace('"verdict": "pass"', '"verdict": "no such"'))
    assert judge_folder(folder, window=3).warnings == []
    assert len(judge_folder(folder).warnings) == 1


def test_a_rerun_counts_with_the_run_that_it_went_on_from(make_report, tmp_path):
    write_report(make_report("C1 pass", "C2 pass"), tmp_path / "a")
    write_report(make_report("C1 pass", "C2 fail"), tmp_path / "b")
    write_report(make_report("C2 pass", retry_of=["run1"]), tmp_path / "c")
    (target,) = judge_folder(tmp_path).targets
    assert changes.standing(target) == "passed only on a retry: C2"


def test_released_reports_mix_with_new_ones(make_report, mlconform, tmp_path):
    released = json.loads(RELEASED.read_text())
    (tmp_path / "runs" / "old").mkdir(parents=True)
    shutil.copy(RELEASED, tmp_path / "runs" / "old" / "report.json")
    for name, seconds in (("new", 7), ("newer", 8)):
        case = {"id": "C12", "metrics": {"time_to_resume": seconds}}
        write_report(make_report(case, target=released["target"]), tmp_path / "runs" / name)
    ran = mlconform("compare", "runs", "--json", "--html", "page.html", "--markdown", "summary.md")
    (trend,) = (case for case in json.loads(ran.stdout)["trend"] if case["id"] == "C12")
    old = next(case for case in released["cases"] if case["id"] == "C12")["metrics"]["time_to_resume"]
    assert ran.code == 0, ran.output
    assert trend["metrics"]["time_to_resume"] == [old, 7, 8]
    assert 'href="./runs/old/report.json"' in (tmp_path / "page.html").read_text()
    assert "No regression on 1 target" in (tmp_path / "summary.md").read_text()
