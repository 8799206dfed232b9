"""report.html in real Chromium."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    assert program, "These tests need Chromium on PATH: apt-get install chromium"
    with sync_playwright() as playwright:
        # No name resolves, so the browser's own services reach nothing either.
        yield playwright.chromium.launch(
            executable_path=program, args=["--host-resolver-rules=MAP * ~NOTFOUND"]
        )


@contextmanager
def opened(browser, ran, **options):
    """The page, which must log nothing and ask for nothing but itself."""
    url = (ran.out / "report.html").as_uri()
    requests, complaints = [], []
    with browser.new_context(**options) as context:
        page = context.new_page()
        page.on("request", lambda request: requests.append(request.url))
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: complaints.append(str(what)))
        page.goto(url)
        yield page
    assert (requests, complaints) == ([url], [])


def test_a_passing_run(browser, passing):
    with opened(browser, passing) as page:
        assert page.inner_text("h1") == "Passed"
        assert "Stand-ins took the place of: billing" in page.inner_text("header")
        assert page.locator(".picture .checkpoint").is_visible()


def test_a_skip_does_not_look_like_a_pass(browser, own_run):
    ran = own_run("X1", "X3")
    with opened(browser, ran) as page:
        assert (ran.code, page.inner_text("h1")) == (0, "Partly passed")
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
    with opened(browser, failing, viewport={"width": 360, "height": 740}, color_scheme="dark") as page:
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(15, 19, 25)"


def test_print_opens_every_case(browser, failing):
    with opened(browser, failing) as page:
        step = page.locator("li:has-text('The first claim holds')")
        assert not step.is_visible()
        page.emulate_media(media="print")
        assert step.evaluate("each => each.checkVisibility()")
