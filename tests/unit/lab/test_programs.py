from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.lab.install import go, programs


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("MLCONFORM_CACHE", str(tmp_path / "cache"))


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
    assert sorted(made) == sorted(folders)
    assert len(made) == 2


def test_a_builds_time_left_goes_by_the_cost_of_its_packages():
    progress = go.BuildProgress({"small": 10, "tiny": 10, "large": 80})
    for line in ("small", "a warning that names no package", "tiny"):
        progress.note(line)
    assert progress.after(seconds=45) == "28%, about 2 min left"
    assert progress.after(seconds=5) == "28%, under a minute left"
    progress.note("large")
    assert progress.after(seconds=225) == "linking"
