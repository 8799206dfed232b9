"""Neither `check` nor `selfcheck` overwrites a run."""

from pathlib import Path

import pytest

QUEUES = Path(__file__).parents[2] / "examples" / "queues"


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_check_does_not_take_a_run_for_its_own(mlconform, own_target, tmp_path):
    check = ("check", "--static", QUEUES, "--out", tmp_path / "out")
    first = mlconform(*check)
    assert mlconform(*check).code == first.code
    mlconform("run", "X1", "--target", own_target, "--out", tmp_path / "out")
    before = contents(tmp_path / "out")
    assert mlconform(*check).code == 2
    assert contents(tmp_path / "out") == before


@pytest.mark.full
def test_selfcheck_keeps_its_earlier_runs(mlconform, tmp_path):
    for _ in range(2):
        assert mlconform("selfcheck", "C51", "--fault", "priced-zero", "--out", "kept").code == 0
    assert len(list((tmp_path / "kept/C51/clean/earlier").glob("*/report.json"))) == 1
