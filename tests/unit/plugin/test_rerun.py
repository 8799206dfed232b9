"""What `--failed-in` runs again, and what a case that runs alone refuses."""

from dataclasses import replace
from pathlib import Path

import pytest

from harness.core.cases.catalog import case
from harness.core.cases.selection import Execution
from harness.core.errors import UsageError
from harness.core.target import Target
from harness.core.verdicts import limits_on
from harness.plugin.request import Request, require_alone
from harness.plugin.rerun import Rerun
from harness.report.model import Report
from harness.report.store import write_report


def evidence(ran, result):
    return (ran.out / result["evidence"][0]).read_text()


def rerun_of(folder, verdicts, *, whole, target=None):
    cases = [{"id": name, "title": "t", "verdict": verdict} for name, verdict in verdicts.items()]
    write_report(
        Report(harness_version="1", run_id="r", started=0, target={"name": "t"}, cases=cases), folder
    )
    return Rerun(folder, target, whole=whole)


@pytest.mark.parametrize(("whole", "wanted"), [(False, "bc"), (True, "bce")])
def test_failed_in_reruns_only_the_variants_that_did_not_pass(tmp_path, whole, wanted):
    verdicts = {"C71[a]": "pass", "C71[b]": "fail", "C71[c]": "skip", "C71[d]": "error"}
    spec = case("C71", title="t", for_each="nodes")
    executions, gone = rerun_of(tmp_path, verdicts, whole=whole).executions(
        [Execution(spec, node) for node in "abce"]
    )
    assert "".join(execution.variant for execution in executions) == wanted
    assert [execution.id for execution in gone] == ["C71[d]"]


def test_a_pass_under_other_limits_is_not_taken_over(tmp_path):
    target = Target(limits={"C12": {"time_to_resume": {"max": 1}}})
    assert rerun_of(tmp_path, {"C2": "pass", "C12": "pass"}, whole=True, target=target).case_ids == {"C12"}


def test_a_variants_own_limit_wins():
    target = Target(
        limits={"c71": {"rate": {"min": 9}, "heat": {"max": 1}}, "c71[Node-3]": {"rate": {"min": 5}}}
    )
    assert [limits_on(target, name)["rate"].min for name in ("C71[Node-3]", "C71[node-4]")] == [5, 9]
    assert limits_on(target, "C71[Node-3]")["heat"].max == 1


@pytest.mark.parametrize(
    ("changes", "others", "fleet", "objection"),
    [
        ({}, 1, False, "other cases"),
        ({}, 0, True, "several targets"),
        ({"profiles": ["gate"]}, 0, False, "--profile"),
        ({"repeat": 2}, 0, False, "--repeat"),
        ({"retry": 1}, 0, False, "--retry"),
        ({"failed_in": Path("run")}, 0, False, "--failed-in"),
    ],
)
def test_a_case_that_runs_alone_refuses_company(changes, others, fleet, objection):
    cases = [case("T5", title="t", alone=True), *[case("T1", title="t")] * others]
    with pytest.raises(UsageError, match=f"T5 runs alone and once, never with {objection}"):
        require_alone(cases, replace(Request(["T5"]), **changes), in_a_fleet=fleet)
