"""The hardware section, from simulated results."""

import csv

from benchmarks.hardware import simulated_report
from harness.report.views import write_views


def rows(file):
    with file.open(newline="") as opened:
        return list(csv.DictReader(opened))


def test_the_buyer_sees_what_to_return_in_every_view(tmp_path):
    report = simulated_report(8, slow=["node-3"])
    short, lost = (next(c for c in report.cases if c.id == name) for name in ("C70[node-5]", "C72[node-7]"))
    short.verdict, short.reason = "fail", "=1+1 <b>short</b>"
    short.data["hardware"]["order"][0] |= {"found": "7", "met": False}
    lost.verdict, lost.reason, lost.data = "error", "node-7 was not tested: it is cordoned", {}
    write_views(report, tmp_path)

    listed = rows(tmp_path / "return-or-retest.csv")
    assert [(row["node"], row["action"], row["case"]) for row in listed] == [
        ("node-3", "return", "C71"),
        ("node-3", "return", "C75"),
        ("node-5", "return", "C70"),
        ("node-7", "untested", "C72"),
    ]
    assert listed[2]["reason"] == "'=1+1 <b>short</b>"
    assert len(listed[0]["devices"].split()) == 8
    assert {row["node"] for row in rows(tmp_path / "node-figures.csv") if row["too_low"] == "yes"} == {
        "node-3"
    }
    bad_pairs = [row for row in rows(tmp_path / "node-pairs.csv") if row["ok"] == "no"]
    assert len(bad_pairs) == 2
    for row in bad_pairs:
        assert "node-3" in row.values()

    page, summary = ((tmp_path / name).read_text() for name in ("report.html", "summary.md"))
    for words in (
        "8 nodes: 2 to return, 1 untested.",
        "7 on node-5",
        "8 on 7 nodes",
        "6 of the 28 links",
        "% of 989",
    ):
        assert words in page
        assert words in summary
    assert "<b>short" not in page
    assert page.count('r="5"') == 3  # its matmul, its memory and its pairs
