"""The environment in which a payload starts itself afresh."""

import subprocess
import sys

from harness.core import paths


def prepared(tmp_path, variable, **env):
    program = (
        "import os, pathlib; from fixtures.payloads import driver\n"
        f"driver.GKE_DRIVER = driver.IMEX_CHANNELS = pathlib.Path({str(tmp_path)!r})\n"
        "driver.prepare()\n"
        # The loader knows only the environment that the process began with.
        "began = pathlib.Path('/proc/self/environ').read_text().split(chr(0))\n"
        f'print(os.environ.get({variable!r}), f"{variable}={{os.environ.get({variable!r})}}" in began)'
    )
    command = [sys.executable, "-c", program]
    return subprocess.check_output(command, env=env, cwd=paths.FIXTURES.parent, text=True).split()


def test_gkes_driver_is_found_behind_the_images_own_paths(tmp_path):
    for folder in ("lib64", "bin"):
        (tmp_path / folder).mkdir()
    assert prepared(tmp_path, "LD_LIBRARY_PATH", LD_LIBRARY_PATH="/own") == [f"/own:{tmp_path}/lib64", "True"]
    assert prepared(tmp_path, "PATH", PATH="/own")[0].startswith(f"/own:{tmp_path}/bin")


def test_nvlink_between_nodes_is_off_unless_the_pod_has_a_channel(tmp_path):
    assert prepared(tmp_path, "NCCL_MNNVL_ENABLE")[0] == "0"
    assert prepared(tmp_path, "NCCL_MNNVL_ENABLE", NCCL_MNNVL_ENABLE="1")[0] == "1"
    (tmp_path / "channel0").touch()
    assert prepared(tmp_path, "NCCL_MNNVL_ENABLE")[0] == "None"
