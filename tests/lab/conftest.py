import shutil
import tempfile
import uuid
from pathlib import Path

import pytest

from harness.lab import Lab
from tests.lab.kubectl import Kubectl, eventually


@pytest.fixture
def own_lab():
    """A lab that no other test uses, deep in a folder that only its owner may enter."""
    top = Path(tempfile.mkdtemp(prefix="mlc-"))
    lab = Lab(top / ("a long name, with spaces: é " * 4 + "!") / "lab")
    yield lab
    lab.down()
    shutil.rmtree(top)


@pytest.fixture
def kubectl(lab, lab_with):
    """In a namespace of its own on the shared lab."""
    lab_with("cluster")
    name = f"lab-test-{uuid.uuid4().hex[:8]}"
    run = Kubectl(lab, name)
    run("create", "namespace", name)
    eventually(lambda: run.get("serviceaccounts")["items"])
    yield run
    run("delete", "namespace", name, "--wait=false")
