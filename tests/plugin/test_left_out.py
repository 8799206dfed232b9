"""What a run left out is in every view, and a gate that tested nothing is no pass."""

from xml.etree import ElementTree

import pytest

CASES = """
from harness.core import Failure, Need, case, not_checked, step

@case("T1", title="Passes")
def test_passes():
    not_checked("The meter", "It cannot be seen.")

@case("T7", title="Fails early")
def test_fails_early():
    with step("It starts"):
        raise Failure("It did not")

@case("T2", title="Skips", needs=[Need.KUEUE])
def test_skips():
    pass

@case("T3", title="Skips too", needs=[Need.KUEUE])
def test_skips_too():
    pass

@case("T4", title="Is newer", opt_in="endpoint")
def test_newer():
    pass

@case("T5", title="Runs alone", alone=True)
def test_alone():
    pass

@case("T6", title="Meets work that it cannot judge", opt_in="endpoint")
def test_blocked():
    not_checked("RayJob a/b", "Its pods are not known.", blocking=True)
"""
GITHUB = {"CI": "true", "GITHUB_ACTIONS": "true"}


def views(ran):
    lines = ran.stdout.splitlines()
    return {
        "terminal": "\n".join(line for line in lines if not line.startswith("::")),
        "annotations": "\n".join(line for line in lines if line.startswith("::")),
        **{name: (ran.out / name).read_text() for name in ("report.html", "summary.md", "junit.xml")},
    }


def lacking(ran, text):
    return [name for name, view in views(ran).items() if text not in view]


def is_red(folder):
    return ElementTree.parse(folder / "junit.xml").getroot().get("errors") != "0"


def test_an_area_says_what_it_left_out_in_every_view(run):
    ran = run("mine", env=GITHUB, waivers=[{"case": "T7", "step": "It starts", "reason": "Filed"}])
    assert ran.code == 0
    assert lacking(ran, "Any step after") == []
    assert lacking(ran, "The meter") == []
    assert lacking(ran, "Skips too") == []
    assert lacking(ran, "T4, T6") == []
    assert lacking(ran, "adds them") == []
    assert lacking(ran, "Only naming it by id runs it") == []
    assert "3 cases not selected" in ran.stdout
    assert ran.report["not_selected"] == {"T4": "endpoint", "T5": None, "T6": "endpoint"}
    assert not is_red(ran.out)


def test_work_that_was_not_judged_exits_3_also_in_a_merge(run, mlconform):
    ran, other = run("T6", env=GITHUB), run("T1")
    assert ran.code == 3
    assert lacking(ran, "RayJob a/b") == []
    assert "::error title=Not judged::T6: RayJob a/b. Its pods are not known." in ran.stdout
    assert is_red(ran.out)
    assert mlconform("report", ran.out, other.out, "--out", "merged").code == 3


def test_a_gate_that_tested_nothing_exits_3_wherever_it_is_drawn_again(run, mlconform, tmp_path):
    ran = run("T2", "T3", env=GITHUB)
    assert ran.code == 3
    assert lacking(ran, "Nothing was tested") == []
    assert is_red(ran.out)
    assert mlconform("report", ran.out, "--out", tmp_path / "copy").report["exit_code"] == 3


def test_a_spot_check_that_skips_exits_0(run):
    assert run("T2").code == 0


@pytest.mark.parametrize(("cases", "code"), [("T2,T3", 3), pytest.param("T1,T2", 0, marks=pytest.mark.full)])
def test_a_shard_leaves_it_to_the_merge(run, mlconform, cases, code):
    shards = [run(cases, "--shard", f"{number}/2", env=GITHUB) for number in (1, 2)]
    assert [shard.code for shard in shards] == [0, 0]
    assert mlconform("report", *(shard.out for shard in shards), "--out", "merged").code == code


@pytest.mark.full
def test_a_fleet_gives_each_targets_annotations_under_its_name(run, tmp_path):
    for name in ("eu", "us"):
        (tmp_path / f"{name}.yaml").write_text("extensions: own")
    ran = run("T2", "--target", "eu.yaml", "--target", "us.yaml", env=GITHUB)
    assert ran.code == 3
    assert [line.split("::")[1] for line in ran.stdout.splitlines() if "::error" in line] == [
        "error title=eu%3A Not tested",
        "error title=us%3A Not tested",
    ]
