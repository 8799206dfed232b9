"""Makes a pytest fixture of `cluster`, and of each fixture in the registry."""

from collections.abc import Mapping
from typing import Any

import pytest

from harness.core import registry
from harness.core.run import CaseRun
from harness.kube.fixtures import build_fixture, enter
from harness.kube.pods.cluster import Cluster


@pytest.fixture
def cluster(case_run: CaseRun, drivers: Mapping[str, Any]) -> Cluster:
    """The cluster itself: create objects from templates, and wait on them."""
    return enter(drivers["cluster"].client, case_run)


def _on_cluster(name: str) -> Any:
    return lambda cluster: build_fixture(name, cluster)


def _on_drivers(name: str) -> Any:
    return lambda case_run, drivers: registry.load(registry.FIXTURES, name)(case_run, drivers)


for _group, _build in ((registry.CLUSTER_FIXTURES, _on_cluster), (registry.FIXTURES, _on_drivers)):
    for _name in registry.names(_group):
        globals()[f"{_name}_fixture"] = pytest.fixture(name=_name)(_build(_name))
