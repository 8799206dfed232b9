import pytest

from harness.lab import Lab
from tests.check.setups import flavor
from tests.plan.clusters import Cluster, priority_classes


@pytest.fixture
def cluster(tmp_path_factory):
    """A lab of its own, since `plan` reads every queue and job that a cluster has."""
    lab = Lab(tmp_path_factory.mktemp("lab"))
    settings = {"kueue": {"waitForPodsReady": {"timeout": "2h"}}}
    with lab.use(["kueue"], nodes=0, residents=False, settings=settings):
        made = Cluster(lab)
        made.apply([flavor("gpu"), *priority_classes()])
        yield made
