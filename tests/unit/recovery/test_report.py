"""Time lost, in a run's views and over nights."""

import re
from dataclasses import asdict

from harness.kube.recovery.goodput import projected
from harness.kube.training.keys import Goodput
from harness.report.history.page import render_history_page
from harness.report.history.targets import judge_folder
from harness.report.store import write_report
from harness.report.views import write_views
from harness.report.views.picture import timeline_picture
from tests.report.helpers import make_report  # noqa: F401

JOB = Goodput(accelerators=1024, checkpoint_every="30m", hours_between_failures=7.9)
FIGURES = {"time_to_notice": 2.0, "time_to_resume": 20.0, "steps_lost": 5}


def test_the_report_calls_goodput_a_projection_and_says_what_it_assumes(make_report, tmp_path):  # noqa: F811
    entry = {"how": "kill", "job": JOB.model_dump(), "stated": sorted(JOB.model_fields_set), **FIGURES}
    entry["projection"] = asdict(projected(JOB, 20))
    write_views(make_report({"id": "C80", "data": {"time_lost": [entry]}}), tmp_path)
    summary = (tmp_path / "summary.md").read_text().replace("\\", "")
    assert "| C80 | kill | 2 s | 20 s | 5 steps |" in summary
    assert "| C80 | kill | 95.2% | 36,1" in summary
    assert "This is a projection" in summary
    assert (
        "It fails every 7.9 h, a save takes 30 s (assumed; set cluster.recovery.goodput.save_takes)"
        in summary
    )
    assert "Goodput is T / " in summary


def test_lost_work_is_marked_in_its_ranks_lane(make_report):  # noqa: F811
    events = [{"at": 1, "lane": lane, "text": "t", "kind": "begin"} for lane in ("rank 0", "rank 1")]
    data = {"lost_work": [{"lane": "rank 1", "from": 0.5, "to": 0.9, "steps": 4}, "damaged"]}
    lanes = timeline_picture(make_report({"events": events, "data": data}).cases[0]).lanes
    assert [(lane.name, bar.hint) for lane in lanes for bar in lane.bars if bar.kind == "lost"] == [
        ("rank 1", "Training lost: 4 steps")
    ]


def test_the_nightly_page_charts_time_lost_first_and_no_step_number(make_report, tmp_path):  # noqa: F811
    for night in range(2):
        c12 = {"id": "C12", "metrics": {"time_to_admit": 1.0, "checkpoint_step": 20}}
        write_report(make_report(c12, {"id": "C80", "metrics": FIGURES}), tmp_path / f"night-{night}")
    page = render_history_page(judge_folder(tmp_path), tmp_path / "index.html")
    labels = re.findall("Time to admit|Checkpoint step|Time to notice|Time to resume|Steps lost", page)
    assert list(dict.fromkeys(labels)) == ["Time to notice", "Time to resume", "Steps lost", "Time to admit"]
