"""A section that somebody else registers, in each view."""

import pytest

from harness.core import registry
from harness.report.sections import Branch, Cell, Paragraph, ReportSection, Table, Tree
from harness.report.views import write_views
from harness.report.views.terminal import summary


def racks(report):
    rows = [[name, Cell("<slow>", "fail", case="C1")] for name in report.cases[0].data["racks"]]
    blocks = [
        Paragraph("Only on the page", views=["page"]),
        Table(["Rack", "State"], rows),
        Tree([Branch("hall", "two rows", [Branch("row-a")])]),
    ]
    return ReportSection("racks", "Racks", blocks, files={"../racks.csv": "rack\n"})


@pytest.fixture
def views(monkeypatch, tmp_path):
    monkeypatch.setattr(registry, "names", lambda group: ["racks"])
    monkeypatch.setattr(registry, "load", lambda group, name: racks)

    def draw(report):
        write_views(report, tmp_path)
        files = [(tmp_path / name).read_text() for name in ("report.html", "summary.md")]
        return *files, "\n".join(summary(report, tmp_path))

    return draw


def test_one_section_reaches_every_view(views, make_report, tmp_path):
    page, markdown, terminal = views(make_report({"data": {"racks": [f"rack-{n}" for n in range(45)]}}))
    assert '<td data-short>rack-44</td><td class="fail"><a href="#case-1">&lt;slow&gt;</a></td>' in page
    assert (
        "| rack-39 | &lt;slow&gt; |\n\n5 more are in report.html.\n\n- hall: two rows\n  - row-a" in markdown
    )
    assert "  rack-39  <slow>\n  5 more are in report.html.\n  - hall: two rows\n    - row-a" in terminal
    assert "Only on the page" in page
    assert "Only on the page" not in markdown + terminal
    assert (tmp_path / "racks.csv").read_text() == "rack\n"


def test_a_section_that_breaks_costs_no_verdict(views, make_report):
    for view in views(make_report("C1 fail")):
        assert "This section could not be drawn: KeyError" in view
        assert "1 failed" in view
