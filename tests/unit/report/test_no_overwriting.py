"""No command overwrites a run, and none signs one that is still going."""

import shutil

import pytest

from harness.report.store import load_report, write_report
from harness.report.views import write_views
from tests.signing.helpers import KINDS, write_keys
from tests.stored.releases import SECOND


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.fixture
def stored(mlconform, tmp_path):
    run = shutil.copytree(SECOND / "signed", tmp_path / "run")
    (run / "signature.json").unlink()
    write_views(load_report(run), run)
    return run


@pytest.mark.parametrize(
    "words",
    [
        "compare run run --html run/report.html",
        "compare run run --markdown run/report.json",
        "compare run run --markdown run/evidence/C5/observed.txt",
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
