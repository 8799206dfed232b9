import pytest

from harness.lab.faults.tools import admin


@pytest.fixture
def api(lab, lab_with):
    lab_with("cluster")
    return admin(lab)
