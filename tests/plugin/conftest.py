"""Cases that need no platform, run through the real command line."""

import pytest
import yaml


@pytest.fixture
def run(mlconform, tmp_path, request):
    """Runs the test module's `CASES`, under a target with these keys."""
    folder = tmp_path / "own" / "cases" / "mine"
    folder.mkdir(parents=True)
    (folder / "test_mine.py").write_text(request.module.CASES)
    for name, text in getattr(request.module, "BESIDE", {}).items():
        (folder / name).write_text(text)

    def run(*args, command="run", call=mlconform, env=None, **policy):
        (tmp_path / "mlconform.yaml").write_text(yaml.safe_dump({"extensions": "own", **policy}))
        return call(command, *args, env=env)

    return run
