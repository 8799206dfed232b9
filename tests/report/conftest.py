"""Real runs of a user's own cases, and made-up reports for the rules."""

import shutil
from pathlib import Path

import pytest
import yaml

from tests.report.helpers import make_report  # noqa: F401

HERE = Path(__file__).parent
TOKEN = "tok-9f8e7d6c5b4a"


@pytest.fixture(scope="session")
def own_target(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    (folder / "cases" / "own").mkdir(parents=True)
    shutil.copy(HERE / "own_cases.py", folder / "cases" / "own" / "test_own.py")
    target = {
        "name": "acme",
        "extensions": ".",
        "stand_ins": {"billing": "A local meter"},
        "profiles": {"mine": {"required": ["X1", "X2"], "optional": ["X3-X6"]}},
        "waivers": [
            {"case": "X5", "step": "The job starts", "reason": "Filed", "link": "javascript:alert(1)"}
        ],
    }
    (folder / "target.yaml").write_text(yaml.safe_dump(target))
    return folder / "target.yaml"


@pytest.fixture(scope="session")
def _own_runs():
    return {}


@pytest.fixture
def own_run(mlconform, own_target, _own_runs):
    """Runs these arguments once for the whole session. Tests must not change the folder."""

    def run(*args):
        if args not in _own_runs:
            _own_runs[args] = mlconform("run", *args, "--target", own_target, env={"OWN_TOKEN": TOKEN})
        return _own_runs[args]

    return run


@pytest.fixture
def token():
    return TOKEN


@pytest.fixture
def passing(own_run):
    ran = own_run("X1")
    assert ran.code == 0, ran.output
    return ran


@pytest.fixture
def failing(own_run):
    ran = own_run("X1-X8")
    assert ran.code == 1, ran.output
    return ran
