"""JUnit, the Markdown summary and what the page embeds."""

import pytest
from markdown_it import MarkdownIt

from harness.core.results import CaseResult
from harness.report.evidence import MAX_FILE_BYTES, MAX_PAGE_BYTES
from harness.report.text import markdown
from harness.report.views import write_views
from harness.report.views.allure import reconcile
from harness.report.views.page import render_page
from harness.report.views.picture import lost_steps, timeline_picture

VIEWS = ("junit.xml", "summary.md", "report.html")
MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])


@pytest.mark.parametrize(
    "text", ["a_b _c_ ~~d~~", "# x", "- x", "\\|", "![i](u)", "<!-- c", "C52[runpod]", "&lt;"]
)
def test_markdown_shows_text_as_typed(text):
    inline = [token for token in MARKDOWN.parse(f"| h |\n|---|\n| {markdown(text)} |") if token.children][-1]
    assert [(child.type, child.content) for child in inline.children] == [("text", text)]


def test_every_view_names_the_lab_and_its_stand_ins(make_report, tmp_path):
    report = make_report("C40 pass", target={"name": "t", "lab": True, "stand_ins": {"finetune": "A server"}})
    write_views(report, tmp_path)
    reconcile(report, tmp_path, tmp_path / "allure")
    for file in [*(tmp_path / view for view in VIEWS), next(tmp_path.glob("allure/*-result.json"))]:
        assert "This run tested the local lab" in file.read_text()
        assert "Stand-ins took the place of: finetune" in file.read_text()
    assert "stand-in.finetune=A\\ server" in (tmp_path / "allure" / "environment.properties").read_text()


def test_evidence_is_read_only_from_the_evidence_folder(make_report, tmp_path):
    (tmp_path / "run" / "evidence").mkdir(parents=True)
    private = tmp_path / "private"
    private.write_text("not for the page")
    (tmp_path / "run" / "evidence" / "link").symlink_to(private)
    report = make_report({"evidence": ["../private", str(private), "evidence/link", "evidence/\0"]})
    page = render_page(report, tmp_path / "run")
    assert "not for the page" not in page
    assert page.count("not found beside the report") == 4


def test_long_evidence_keeps_its_ends_and_failures_come_first(make_report, tmp_path):
    (tmp_path / "evidence").mkdir()
    files = [f"evidence/{number}" for number in range(MAX_PAGE_BYTES // MAX_FILE_BYTES + 1)]
    for file in files:
        (tmp_path / file).write_text(f"start of {file}.{'x' * 2 * MAX_FILE_BYTES}end of {file}.")
    report = make_report({"evidence": files[:-1]}, {"id": "C2", "verdict": "fail", "evidence": files[-1:]})
    page = render_page(report, tmp_path)
    assert f"start of {files[-1]}." in page
    assert f"end of {files[-1]}." in page
    assert page.count("the page is full") == 1
    assert len(page) < 1.05 * MAX_PAGE_BYTES


def test_the_picture_pairs_begins_with_ends():
    moments = [(0, "begin"), (2, "end"), (3, "mark"), (5, "begin")]
    case = CaseResult(
        id="C12",
        title="t",
        verdict="pass",
        steps=[{"name": "s", "at": 0, "seconds": 10}],
        events=[{"at": at, "kind": kind, "lane": "training", "text": "t"} for at, kind in moments],
        metrics={"stopped_step": 27, "resume_step": 20},
    )
    _, training = timeline_picture(case).lanes
    bars = [(bar.kind, bar.left, bar.width) for bar in training.bars]
    assert bars == [("stretch", 0, 18.52), ("stretch unended", 46.3, 53.7)]  # of 10.8 s
    assert [mark.left for mark in training.marks] == [27.78]
    assert lost_steps(case).sentence.endswith("7 steps were lost.")


def test_a_long_observation_is_shown_whole_once(make_report, tmp_path):
    seen = "start " + "x " * 300 + "the end"
    report = make_report({"verdict": "fail", "reason": f"It timed out. Last seen: {seen}", "observed": seen})
    page = render_page(report, tmp_path)
    assert page.count("the end") == 1
    assert page.count("Last seen: (see Observed)") == 2
