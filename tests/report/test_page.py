"""report.html and the nightly page in real Chromium."""

from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from benchmarks.hardware import simulated_report
from harness.lab.selfcheck import write_variant
from harness.report.store import write_report
from harness.report.views import write_views
from tests.programs import chromium
from tests.report.helpers import on_kind

PHONE = {"width": 360, "height": 740}


@pytest.fixture(scope="module")
def browser():
    program = chromium()
    with sync_playwright() as playwright:
        # No name resolves, so the browser's own services reach nothing either.
        yield playwright.chromium.launch(
            executable_path=program, args=["--host-resolver-rules=MAP * ~NOTFOUND"]
        )


@contextmanager
def opened(browser, ran, **options):
    """The page, which must log nothing and ask for nothing but itself."""
    url = (ran if isinstance(ran, Path) else ran.out / "report.html").as_uri()
    requests, complaints = [], []
    with browser.new_context(**options) as context:
        page = context.new_page()
        page.on("request", lambda request: requests.append(request.url))
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: complaints.append(str(what)))
        page.goto(url)
        yield page
    assert requests == [url]
    assert complaints == []


def test_a_passing_run(browser, passing):
    with opened(browser, passing) as page:
        assert page.inner_text("h1") == "Passed"
        assert "Stand-ins took the place of: billing" in page.inner_text("header")
        assert page.locator(".picture .checkpoint").is_visible()


def test_a_skip_does_not_look_like_a_pass(browser, own_run):
    ran = own_run("X1", "X3")
    with opened(browser, ran) as page:
        assert ran.code == 0, ran.output
        assert page.inner_text("h1") == "Partly passed"
        assert "The widget is not installed" in page.inner_text("#not-tested")


def test_a_failing_run_shows_hostile_text_as_text(browser, failing):
    with opened(browser, failing) as page:
        assert page.inner_text("h1") == "Failed"
        assert page.locator("h2").all_inner_texts()[:3] == [
            "What failed",
            "Promises and waivers",
            "What was not tested",
        ]
        assert "Expected\nquiet\nObserved\n</script></pre>" in page.inner_text("#failures")
        page.click("summary:has-text('pod.log')")
        log = page.inner_text("details:has(> summary:has-text('pod.log')) > pre")
        assert "<script>console.error('ran')</script>" in log
        assert " red \\x1b]0;title\\x07 \\x00\\x08 " in log
        assert page.locator("script, img, b, a:not([href^='#'])").count() == 0


def test_it_fits_a_phone_in_the_dark(browser, failing):
    with opened(browser, failing, viewport=PHONE, color_scheme="dark") as page:
        assert fits(page)
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(15, 19, 25)"


def test_print_opens_every_case(browser, failing):
    with opened(browser, failing) as page:
        step = page.locator("li:has-text('The first claim holds')")
        assert not step.is_visible()
        page.emulate_media(media="print")
        assert step.evaluate("each => each.checkVisibility()")


def fits(page):
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    return page.evaluate("document.documentElement.scrollWidth") == 360


def test_the_nightly_page(browser, make_report, mlconform, tmp_path):
    hostile = "<img src=x> #1?"
    for night in range(30):
        for name in ("eu", hostile):
            slow = name == hostile and night == 29
            resume = {
                "id": "C12",
                "verdict": "fail" if slow else "pass",
                "metrics": {"time_to_resume": 9 if slow else 3},
                "limits": {"time_to_resume": {"max": 5}},
            }
            target = {"name": name, "versions": {"kueue": "0.20" if slow else "0.19"}}
            report = make_report("C2 pass", resume, target=target, started=f"2030-01-{night + 1:02}T02:00Z")
            write_report(report, tmp_path / "runs" / str(night) / name)
    write_views(report, tmp_path / "runs" / "29" / hostile)
    assert mlconform("compare", "runs", "--html", "site/index.html").code == 1
    with opened(browser, tmp_path / "site" / "index.html", viewport=PHONE) as page:
        assert page.inner_text("header .headline") == f"Failed: {hostile}."
        assert page.locator("#tonight tr:has-text('C12') td").all_inner_texts() == ["fail", "pass"]
        assert page.locator("figure.fail").inner_text().split("\n")[:2] == ["C12 Time to resume", "9 s"]
        assert "3 s to 9 s · limit: at most 5 s" in page.inner_text("figure.fail")
        assert "kueue: 0.19 -> 0.20" in page.inner_text(".version")
        counts = [page.locator(each).count() for each in (".runs a", ".change", ".limit", "script, img")]
        assert counts == [60, 1, 2, 0]
        assert fits(page)
        link = page.locator("#tonight td.fail a").evaluate("each => each.href")
    assert link == (tmp_path / "runs" / "29" / hostile / "report.html").as_uri()


def test_the_grid_of_kinds_fits_a_phone_and_leads_to_each_result(browser, make_report, tmp_path):
    kinds = ("trainjob", "job", "jobset", "mpijob", "pytorchjob", "rayjob")
    failure = on_kind("C12", "rayjob", "fail", repeat=2, reason="It began at step 0.")
    report = make_report(
        *(on_kind("C12", kind) for kind in kinds), failure, on_kind("C14", "leaderworkerset")
    )
    write_views(report, tmp_path)
    with opened(browser, tmp_path / "report.html", viewport=PHONE) as page:
        assert "C12[rayjob] (repeat 2)" in page.inner_text("header .short")
        cell = page.locator("#kinds td.fail")
        box = cell.bounding_box()
        assert box["x"] + box["width"] <= PHONE["width"]
        assert "It began at step 0." in page.inner_text(cell.locator("a").get_attribute("href"))
        assert fits(page)


def test_the_passes_of_many_nodes_share_one_card(browser, make_report, tmp_path):
    nodes = [f"C71[node-{number}] {'pass' if number != 7 else 'fail'}" for number in range(100)]
    write_views(make_report(*nodes), tmp_path)
    with opened(browser, tmp_path / "report.html") as page:
        titles = page.locator(".case .title").all_inner_texts()
    assert titles == ["C71[node-0] A title AND 98 MORE", "C71[node-7] A title"]


@pytest.mark.lab
@pytest.mark.full
def test_three_targets_on_the_lab_of_which_one_breaks(browser, mlconform, lab, tmp_path):
    def night(number, **changes):
        files = [
            write_variant(lab, {"name": name, **changes.get(name, {})}, tmp_path / "targets" / name)
            for name in ("asia", "eu", "us")
        ]
        return mlconform(
            "run", "C2", *(f"--target={file}" for file in files), "--out", tmp_path / "runs" / number
        )

    first = night("1")
    assert first.code == 0, first.output
    assert "asia and eu and us are one cluster" in first.stdout
    second = night("2", eu={"cluster": {"patches": {"TrainJob": {"spec": {"runtimeRef": {"name": "gone"}}}}}})
    assert second.code == 1, second.output
    ran = mlconform("compare", "runs", "--html", "runs/index.html")
    assert ran.code == 1, ran.output
    assert "asia  no regression\neu    regressed in C2\nus    no regression" in ran.stdout
    for viewport in (PHONE, {"width": 1280, "height": 800}):
        with opened(browser, tmp_path / "runs" / "index.html", viewport=viewport) as page:
            assert page.inner_text("header .headline") == "Failed: eu."
            assert page.locator("#tonight td").all_inner_texts() == ["pass", "fail", "pass"]
            assert viewport is not PHONE or fits(page)


@pytest.mark.full
def test_the_report_of_1024_nodes_opens(browser, tmp_path):
    write_views(simulated_report(1024, slow=["node-700"]), tmp_path)
    with opened(browser, tmp_path / "report.html") as page:
        assert "1024 nodes: 1 to return." in page.inner_text("#hardware")
        assert page.locator("#hardware table").last.locator("tr").count() == 1 + 1024
