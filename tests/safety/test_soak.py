import subprocess
import sys

import pytest

from harness.core import paths


@pytest.mark.lab
@pytest.mark.full
def test_a_short_soak_gives_no_wrong_verdict_and_no_leftover():
    command = [sys.executable, "-m", "benchmarks.soak", "--runs", "6"]
    ended = subprocess.run(command, cwd=paths.CASES.parent, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    assert "6 runs: 6 pass; 0 left behind" in ended.stdout
