import subprocess
import sys

import pytest

from harness.core.errors import Inconclusive
from harness.lab.install import programs
from tests.lab.host import RUN
from tests.lab.kubectl import eventually


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("MLCONFORM_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_a_program_that_fails_is_quoted():
    with pytest.raises(Inconclusive, match=r"status 3:\s+no space left"):
        programs.run(["sh", "-c", "echo no space left >&2; exit 3"])


@pytest.mark.full
def test_a_first_run_killed_during_its_install_is_resumed(own_lab, cache):
    with subprocess.Popen([sys.executable, "-c", RUN, own_lab.folder, "s3"], stdin=subprocess.PIPE) as run:
        eventually(lambda: (cache / "conda").exists())
        run.kill()
    eventually(lambda: {status.state for status in own_lab.status()} == {"down"})
    assert not list(cache.glob("seaweedfs-*/.finished"))
    said = []
    with own_lab.use(["s3"], say=said.append):
        assert "Installing seaweedfs from conda-forge" in said
