"""The permissions that serving takes on any kind."""

from collections.abc import Iterator

from harness.core.cases.catalog import CaseSpec
from harness.core.cases.kinds import SERVING
from harness.core.target.cluster import ClusterSection
from harness.kube.operator import Grant, Operator


def _grants(case: CaseSpec, settings: ClusterSection) -> Iterator[Grant]:
    if name := case.kinds.get(SERVING.name):
        yield from (Grant(str(SERVING.load(name).kind), "patch"), Grant("Service", "get"))


OPERATOR = Operator(grants=_grants)
