"""Allure's results, and the real Allure command line on them."""

import json
import re

import pytest

from harness.lab.install.programs import cached, run
from harness.report.store import load_report
from harness.report.views.allure import reconcile
from tests.programs import provide

STATUS = {"pass": "passed", "fail": "failed", "error": "broken", "skip": "skipped", "known": "skipped"}
ALLURE = "allure-commandline@2.46.2"


def results_of(ran):
    return [json.loads(file.read_text()) for file in ran.out.glob("allure-results/*-result.json")]


def statuses(results):
    return sorted((result["name"].split()[0], result["status"]) for result in results)


def expected(ran):
    return sorted((case["id"], STATUS[case["verdict"]]) for case in ran.report["cases"])


def test_verdicts_steps_and_attachments(failing):
    results = results_of(failing)
    assert statuses(results) == expected(failing)
    by_id = {result["name"].split()[0]: result for result in results}
    assert [step["name"] for step in by_id["X1"]["steps"]] == [
        "The first claim holds",
        "The second claim holds",
    ]
    kinds = {attachment["name"]: attachment["type"] for attachment in by_id["X2"]["attachments"]}
    assert kinds == {"pod.log": "text/plain", "page.html": "text/plain"}
    log = (failing.out / "allure-results" / by_id["X2"]["attachments"][0]["source"]).read_text()
    assert "</script>" in log
    assert not re.search("[\x00\x1b]", log)
    assert "Not checked: The namespace is gone" in by_id["X6"]["description"]


def test_what_a_case_adds_through_allures_own_api_is_kept(failing):
    (result,) = (result for result in results_of(failing) if result["name"].startswith("X7"))
    assert [step["name"] for step in result["steps"]] == [
        "[redacted] is accepted",
        "Its own step with [redacted]",
    ]
    assert {"[redacted]", "bytes"} <= {attachment["name"] for attachment in result["attachments"]}


def test_report_json_alone_gives_the_results_that_the_run_wrote(failing, tmp_path):
    def gist(results):
        return {
            result["name"]: (
                [result[key] for key in ("status", "statusDetails", "labels", "description", "historyId")],
                [(step["name"], step["status"]) for step in result["steps"]],
                [attachment["name"] for attachment in result["attachments"]],
            )
            for result in results
            if not result["name"].startswith("X7")  # it adds a step and attachments of its own
        }

    reconcile(load_report(failing.out), failing.out, tmp_path)
    alone = [json.loads(file.read_text()) for file in tmp_path.glob("*-result.json")]
    assert gist(alone) == gist(results_of(failing))


def test_no_secret_reaches_any_file(failing, token):
    texts = {file: file.read_text() for file in failing.out.rglob("*") if file.is_file()}
    assert [file for file, text in texts.items() if token in text] == []
    containers = "".join(text for file, text in texts.items() if file.name.endswith("-container.json"))
    assert "Logging in with [redacted] failed" in containers
    assert "Logging out [redacted] failed" in containers


def test_a_dead_workers_case_is_broken_and_repeats_are_not_retries(own_run):
    ran = own_run("X1", "Y1", "-n", "2", "--repeat", "2")
    results = results_of(ran)
    assert statuses(results) == expected(ran) == [("X1", "passed")] * 2 + [("Y1", "broken")] * 2
    assert len({result["historyId"] for result in results}) == 4


@pytest.mark.full
def test_the_allure_command_line_builds_a_report(failing, tmp_path):
    provide("npm", "java")

    def install(folder):
        run(["npm", "install", "--prefix", folder, "--ignore-scripts", "--no-audit", "--no-fund", ALLURE])

    allure = cached("allure", [ALLURE], install, print) / "node_modules" / ".bin" / "allure"
    site = tmp_path / "site"
    run([allure, "generate", failing.out / "allure-results", "-o", site], env={"ALLURE_NO_ANALYTICS": "true"})
    built = [json.loads(file.read_text()) for file in site.glob("data/test-cases/*.json")]
    assert statuses(built) == expected(failing)
    assert not any(re.search("<(script|img|b)\\b", case.get("descriptionHtml", "")) for case in built)
    environment = json.loads((site / "widgets" / "environment.json").read_text())
    assert {"name": "stand-in.billing", "values": ["A local meter"]} in environment
