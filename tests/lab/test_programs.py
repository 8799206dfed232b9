import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.core.errors import Inconclusive
from harness.lab.install import go, programs
from tests.lab.host import RUN
from tests.lab.kubectl import eventually


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("MLCONFORM_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_a_half_made_folder_is_never_used():
    def interrupted(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        programs.cached("tool", ["1"], interrupted, print)
    folder = programs.cached("tool", ["1"], lambda folder: (folder / "whole").touch(), print)
    assert [file.name for file in folder.glob("[!.]*")] == ["whole"]


def test_a_recipe_is_made_once_however_many_ask():
    made = []
    with ThreadPoolExecutor(8) as pool:
        folders = set(
            pool.map(lambda n: programs.cached("tool", [str(n % 2)], made.append, print), range(16))
        )
    assert sorted(made) == sorted(folders) and len(made) == 2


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


def test_a_builds_time_left_goes_by_the_size_of_its_packages():
    progress = go.BuildProgress({"small": 10, "tiny": 10, "large": 80})
    for line in ("small", "a warning that names no package", "tiny"):
        progress.note(line)
    assert progress.after(seconds=45) == "20%, about 3 min left"
