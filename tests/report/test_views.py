"""JUnit, the Markdown summary and the page of a real run."""

import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
import xmlschema
from markdown_it import MarkdownIt

VIEWS = ("junit.xml", "summary.md", "report.html")
MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def test_junit_validates_and_has_the_reports_verdicts(failing):
    xmlschema.validate(failing.out / "junit.xml", Path(__file__).with_name("data") / "junit.xsd")
    root = ElementTree.parse(failing.out / "junit.xml").getroot()
    cases = [case for case in root.iter("testcase") if case.get("classname") != "mlconform.left_out"]
    endings = {case.get("name").split()[0]: case[0].tag for case in cases}
    tags = {"pass": "system-out", "fail": "failure", "error": "error", "skip": "skipped", "known": "skipped"}
    assert {case["verdict"] for case in failing.report["cases"]} == set(tags)
    assert endings == {case["id"]: tags[case["verdict"]] for case in failing.report["cases"]}
    assert [root.get(total) for total in ("tests", "failures", "errors", "skipped")] == ["10", "2", "2", "4"]
    assert "</script></pre>" in root.find(".//failure").text


@pytest.mark.parametrize("view", VIEWS)
def test_a_view_has_no_control_bytes_and_names_what_was_left_out(failing, view):
    text = (failing.out / view).read_text()
    assert not re.search("[\x00-\x08\x0b-\x1f]", text)
    assert "The namespace is gone" in text
    assert "The widget is not installed" in text


def test_hostile_text_stays_text_in_the_summary(failing):
    html = MARKDOWN.render((failing.out / "summary.md").read_text())
    ours = {"h2", "h3", "p", "strong", "blockquote", "ul", "li", "table", "thead", "tbody", "tr", "th", "td"}
    assert set(re.findall(r"<(\w+)", html)) <= ours
    assert "&amp;amp; | [link](x) `tick` **bold**" in html


def test_rebuilding_gives_the_same_views(failing, mlconform):
    before = [(failing.out / view).read_text() for view in VIEWS]
    for view in VIEWS:
        (failing.out / view).unlink()
    assert mlconform("report", failing.out / "report.json").code == 0
    assert [(failing.out / view).read_text() for view in VIEWS] == before
