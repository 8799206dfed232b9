"""A unit test starts no process and no lab."""

import os
import subprocess

import pytest

from harness.lab import Lab


@pytest.fixture(autouse=True)
def _alone(monkeypatch):
    def refuse(*_, **__):
        pytest.fail("A test in tests/unit starts no process and no lab. Move it to its area's folder.")

    for holder, name in ((subprocess.Popen, "__init__"), (os, "fork"), (os, "posix_spawn"), (Lab, "use")):
        monkeypatch.setattr(holder, name, refuse)
