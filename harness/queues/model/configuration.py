"""The settings of Kueue's Configuration that decide what is admitted."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from harness.core.support.nested import dig
from harness.kube.inventory.amounts import Amounts, spelled
from harness.kube.inventory.objects import KubeObject
from harness.kube.inventory.schema import FACTOR, FLAG, SELECTOR, TEXT
from harness.kube.operators.kueue.config import charged, frameworks, ignores_uncovered, shares_fairly
from harness.queues.model.quota import counted

_TRANSFORMATION = {"input!": TEXT, "strategy": TEXT, "multiplyBy": TEXT, "outputs": {"*": FACTOR}}
_RESOURCES: dict[str, list[Any]] = {
    "excludeResourcePrefixes": [TEXT],
    "transformations": [_TRANSFORMATION],
    "deviceClassMappings": [{"name!": TEXT, "deviceClassNames!": [TEXT]}],
}
# Their old names, which 0.19 refuses.
GATES_RENAMED = {
    "DynamicResourceAllocation": "KueueDRAIntegration",
    "DRAExtendedResources": "KueueDRAIntegrationExtendedResource",
}
SCHEMA = {
    "namespace": TEXT,
    "resources": _RESOURCES | {"quotaCheckStrategy": TEXT},
    "integrations": {"frameworks": [TEXT]},
    "managedJobsNamespaceSelector": SELECTOR,
    "manageJobsWithoutQueueName": FLAG,
    "waitForPodsReady": {"enable": FLAG, "timeout": TEXT, "blockAdmission": FLAG},
    "fairSharing": {"enable": FLAG, "preemptionStrategies": [TEXT]},
    "featureGates": {"*": FLAG},
}


class KueueConfig:
    """With no `obj`, the Configuration is unknown, and Kueue's defaults stand in for it."""

    def __init__(self, obj: KubeObject | None, release: str | None = None) -> None:
        self.obj, self.release = obj, release
        self.written: dict[str, Any] = obj.body if obj else {}
        resources = self.written.get("resources") or {}
        self.excluded = tuple(resources.get("excludeResourcePrefixes") or ())
        self.transformations = resources.get("transformations") or []
        self.ignores_uncovered = ignores_uncovered(self.written, release)
        self.frameworks: list[str] = dig(self.written, "integrations", "frameworks", default=[])
        self.device_names = {
            device_class: mapping["name"]
            for mapping in resources.get("deviceClassMappings") or []
            for device_class in mapping["deviceClassNames"]
        }

    @property
    def derived(self) -> set[str]:
        """Names that quota is kept in, and that no node lists."""
        outputs = {name for rule in self.transformations for name in rule.get("outputs") or {}}
        return outputs | set(self.device_names.values())

    @property
    def managed_namespaces(self) -> Mapping[str, Any]:
        """Their selector."""
        own = ["kube-system", self.written.get("namespace") or "kueue-system"]
        usual = {
            "matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": own}]
        }
        return usual if (written := self.written.get("managedJobsNamespaceSelector")) is None else written

    @property
    def queues_pods(self) -> bool:
        return "pod" in frameworks(self.written)

    @property
    def fair_sharing(self) -> bool:
        return shares_fairly(self.written)

    def charge(self, requests: Mapping[str, Decimal]) -> Amounts:
        found = charged(
            {name: spelled(amount) for name, amount in requests.items()}, self.written, self.release
        )
        return {name: counted(name, amount) for name, amount in found.items()}

    def passes_through(self, resource: str) -> bool:
        """Whether a request for it is charged as it is, and as nothing else."""
        return resource != "pods" and self.charge({resource: Decimal(2)}) == {resource: 2}
