"""Limits, waivers, upstream faults and stand-ins: judged, checked by `doctor`, and shown in every view."""

import json
import signal
import textwrap
import time

import pytest
import yaml

CASES = """
from pathlib import Path
from harness.core import Failure, Need, case, expect, record, step
from harness.core.target.policy import Deadline
from harness.core.waiting import poll

@case("T1", title="Resumes")
def test_resumes(case_run):
    with step("It resumes"):
        record("time_to_resume", 2.429)
        record("memory", 144 * 2**30)
        expect("The node", record("node", "a-1"), "a-1")
    case_run.on_pass.append(lambda: [case_run.attach(f"{n}.log", "x" * 10**6) for n in range(9)])

def stays_suspended():
    with step("It starts", formerly="It begins"):
        raise Failure("It stayed suspended. " + "Then more was said. " * 40, observed={"zone": "a"})

@case("T2", title="Starts")
def test_2(): stays_suspended()
@case("T3", title="Starts")
def test_3(): stays_suspended()
@case("T4", title="Starts")
def test_4(): stays_suspended()
@case("T5", title="Starts")
def test_5(): stays_suspended()

@case("T6", title="Is timed by the runner")
def test_timed():
    with step("It waits", metric="time_to_go"):
        poll("the file", Path("go").exists, bool, Deadline("test", 120))

@case("T7", title="Uses a stand-in", needs=[Need.PROVIDER])
def test_provider(): pass
"""
BESIDE = {
    "metrics.yaml": """
time_to_resume: {label: Time to resume, unit: s, says: "Training took {} to resume"}
memory: {label: Memory, unit: B}
node: {label: Node, unit: text}
""",
    "upstream.yaml": "- {case: T2, step: It starts, symptom: suspended, reason: A bug, link: 'https://example.com/1'}",
}
WAIVER = {"step": "It starts", "reason": "Filed as 7"}


def views(ran):
    return [ran.stdout, *((ran.out / name).read_text() for name in ("summary.md", "report.html"))]


def test_an_acceptance_report_holds_the_contract(run):
    ran = run(
        "T1",
        "T2",
        limits={"t1": {"time_to_resume": {"max": 3}}, "T6": {"time_to_go": {"max": 9}}},
        waivers=[WAIVER | {"case": "T2", "expiry": "2999-01-31"}],
        notes=["Order 1234."],
        stand_ins={"provider": "A local market.", "billing": "A local meter."},
        cluster={"context": "c", "patches": {"Pod": {"token": "pasted-by-mistake"}}},
    )
    assert ran.code == 0, ran.output
    assert ran.verdicts == {"T1": "pass", "T2": "known"}
    contract = ran.report["contract"]
    assert [
        (each["case"], each["measured"], each["max"], each["state"]) for each in contract["promises"]
    ] == [
        ("T1", 2.429, 3, "kept"),
        ("T6", None, 9, "not selected"),
    ]
    assert contract["target"]["cluster"] == {"context": "c", "patches": {"Pod": {"token": "[not shown]"}}}
    for view in views(ran):
        for text in ("at most 3 s", "2.43 s", "2999-01-31", "Order 1234.", "A local meter"):
            assert text in view
        assert "A local market" not in view
        assert "pasted-by-mistake" not in view
    page = views(ran)[-1]
    assert page.index("Order 1234.", page.index("<body>")) < page.index("</header>")
    assert "Memory          144Gi" in ran.stdout
    evidence = ran.out / "evidence" / "T1"
    assert "The node is 'a-1', as expected" in (evidence / "observed.txt").read_text()
    assert 0 < sum(file.stat().st_size for file in evidence.iterdir()) < 66_000


def test_a_waiver_covers_only_its_step_and_symptom_until_it_expires(run):
    changes = {
        "T1": {"step": "It resumes"},
        "T2": {"step": "It begins"},
        "T3": {"step": "Another"},
        "T4": {"symptom": "timeout"},
        "T5": {"expiry": "2020-01-01"},
    }
    ran = run("T1-T5", waivers=[WAIVER | {"case": case} | change for case, change in changes.items()])
    assert list(ran.verdicts.values()) == ["pass", "known", "fail", "fail", "fail"]
    states = [waiver["state"] for waiver in ran.report["contract"]["waivers"]]
    assert states == ["not needed", "applied", "did not match", "did not match", "expired"]
    assert "waiver is not needed" in ran.case("T1")["warnings"][0]
    assert "waivers[2].step: T3 has no such step" in ran.report["warnings"][0]


def test_failures_are_written_for_people(run):
    limits = {"T1": {"time_to_resume": {"max": 1}, "memory": {"min": 160 * 2**30}}}
    ran = run("T1", "T2", limits=limits)
    assert sorted(ran.case("T1")["reason"].splitlines()) == [
        "Memory is 144Gi; the least allowed is 160Gi (limits.T1.memory.min).",
        "Training took 2.43 s to resume; the limit is 1 s (limits.T1.time_to_resume.max).",
    ]
    assert ran.case("T2")["observed"] == "zone=a"
    assert max(len(line) for line in ran.stdout.splitlines() if "/" not in line) <= 160
    for view in views(ran):
        assert "known upstream fault: A bug" in view
        assert "example.com/1" in view

    printed = ran.stdout.partition("add this to the target:\n")[2].partition("\n\n")[0]
    assert run("T2", **yaml.safe_load(textwrap.dedent(printed))).verdicts == {"T2": "known"}


def test_a_limit_on_a_metric_that_is_not_recorded_is_an_error_and_is_said_at_the_start(run):
    ran = run("T1", limits={"T1": {"time_to_resum": {"max": 9}}})
    assert ran.verdicts == {"T1": "error"}
    assert ran.code == 3, ran.output
    assert ran.stdout.index("T1 records no such metric") < ran.stdout.index("T1: It resumes")


def test_doctor_names_each_mistake_by_its_line(run):
    limits = {"T1": {"time_to_resum": {"max": 1}, "node": {"max": 1}}, "T1-T3": {"memory": {"max": 1}}}
    waivers = [WAIVER | {"case": "T2", "step": "It start"}, WAIVER | {"case": "T2", "step": "It begins"}]
    ran = run("--json", command="doctor", limits=limits, waivers=waivers)
    assert ran.code == 2, ran.output
    assert [text.partition("mlconform.yaml:")[2] for text in json.loads(ran.stdout)["mistakes"]] == [
        "4: limits.T1.node: is text, which no limit can bound. T1's figures: time_to_resume, memory.",
        "6: limits.T1.time_to_resum: T1 records no such metric. Did you mean time_to_resume?",
        "8: limits.T1-T3: must be one case's id, not a range or an area. Give each case its own.",
        '14: waivers[0].step: T2 has no such step. Did you mean "It starts"?',
    ]


def test_doctor_accepts_sound_limits_and_waivers_and_keeps_to_the_areas_of_the_target(run):
    limits = {"C13": {"time_to_reclaim_a": {"max": 9}}, "C34": {"samples": {"min": 1}}}
    waivers = [WAIVER | {"case": "C16", "step": "Its new pod runs on the second flavor"}]
    ran = run(command="doctor", limits=limits, waivers=waivers)
    assert ran.code == 0, ran.output
    assert "T1   Resumes" in ran.stdout
    for text in ("C12", "T7", "Warning"):
        assert text not in ran.stdout


@pytest.mark.parametrize(("frozen", "verdict"), [(True, "error"), (False, "fail")])
def test_a_frozen_runner_is_not_a_slow_platform(run, mlconform, tmp_path, frozen, verdict):
    # Unfrozen, the limit is one that no pause of a busy machine could account for.
    running = run("T6", call=mlconform.start, limits={"T6": {"time_to_go": {"max": 2 if frozen else -60}}})
    running.until("T6: It waits")
    if frozen:
        running.process.send_signal(signal.SIGSTOP)
        time.sleep(3)  # the freeze itself
    (tmp_path / "go").touch()
    running.process.send_signal(signal.SIGCONT)
    ran = running.wait()
    assert ran.verdicts == {"T6": verdict}
    assert ("the runner itself stood still" in ran.case("T6")["reason"]) == frozen, ran.case("T6")["reason"]
    assert ran.report["contract"]["promises"][0]["state"] == ("not measured" if frozen else "broken")
