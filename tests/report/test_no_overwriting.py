"""No command overwrites a run, and none signs one that is still going."""

import shutil
from pathlib import Path

import pytest

from harness.report.store import load_report, write_report
from tests.signing.test_signing import KINDS, write_keys

QUEUES = Path(__file__).parents[2] / "examples" / "queues"


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.fixture
def stored(passing, tmp_path):
    return shutil.copytree(passing.out, tmp_path / "run")


def test_check_does_not_take_a_run_for_its_own(mlconform, own_target, tmp_path):
    check = ("check", "--static", QUEUES, "--out", tmp_path / "out")
    first = mlconform(*check)
    assert mlconform(*check).code == first.code
    mlconform("run", "X1", "--target", own_target, "--out", tmp_path / "out")
    before = contents(tmp_path / "out")
    assert mlconform(*check).code == 2
    assert contents(tmp_path / "out") == before


@pytest.mark.parametrize(
    "words",
    [
        "compare run run --html run/report.html",
        "compare run run --markdown run/report.json",
        "compare run run --markdown run/evidence/X1/observed.txt",
        "report other.json --out run",
        "report run/other.json",
    ],
)
def test_a_runs_files_are_refused(mlconform, stored, make_report, tmp_path, words):
    for folder in (tmp_path, stored):
        (folder / "other.json").write_text(make_report("C1 fail").model_dump_json())
    before = contents(stored)
    ran = mlconform(*words.split())
    assert ran.code == 2
    assert "would be lost" in ran.stderr
    assert contents(stored) == before


def test_a_merge_of_other_runs_is_moved_aside(mlconform, make_report, tmp_path):
    for name in "1234":
        write_report(make_report(f"C{name} pass"), tmp_path / name)
    for parts in ("12", "34", "34"):
        assert mlconform("report", *parts, "--out", "merged").code == 0
    (aside,) = (tmp_path / "merged" / "earlier").iterdir()
    assert [case.id for case in load_report(aside).cases] == ["C1", "C2"]


def test_a_run_that_is_still_going_is_not_signed(mlconform, make_report, tmp_path):
    write_report(make_report("C1 pass", finished=False), tmp_path / "run")
    ran = mlconform("sign", "run", "--key", write_keys(tmp_path, KINDS["p256"]())[0])
    assert ran.code == 2
    assert "still going" in ran.stderr
    assert not (tmp_path / "run" / "signature.json").exists()


def test_new_views_do_not_break_a_signature(mlconform, stored, tmp_path):
    key = write_keys(tmp_path, KINDS["p256"]())[0]
    mlconform("sign", stored, "--key", key)
    assert mlconform("report", stored).code == 0
    (stored / "report.html").write_text("As another release drew it")
    before = contents(stored)
    assert mlconform("report", stored).code == 2
    assert contents(stored) == before


@pytest.mark.full
def test_selfcheck_keeps_its_earlier_runs(mlconform, tmp_path):
    for _ in range(2):
        assert mlconform("selfcheck", "C51", "--fault", "priced-zero", "--out", "kept").code == 0
    assert len(list((tmp_path / "kept/C51/clean/earlier").glob("*/report.json"))) == 1
