import pytest
from typer.testing import CliRunner

from harness.cli import build_app
from tests.check.conftest import static  # noqa: F401


@pytest.fixture
def check(tmp_path, monkeypatch):
    """Runs `mlconform check` in this process."""
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))

    def run(*args, env=None):
        words = ["check", *map(str, args)]
        return CliRunner().invoke(build_app("check"), words, env=env, catch_exceptions=False)

    return run
