"""The settings of Kueue's Configuration that decide what is admitted."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from harness.core.errors import UsageError
from harness.core.support.nested import dig
from harness.kube.inventory.amounts import Amounts, spelled
from harness.kube.inventory.fields import FACTOR, FLAG, SELECTOR, TEXT, vet
from harness.kube.inventory.items import CONFIG_MAP, Inventory, Item
from harness.kube.operators.kueue.config import charged, pods_ready_block, shares_fairly
from harness.queues.reading.files import ManifestReader
from harness.queues.setup.kinds import CONFIGURATION
from harness.queues.setup.quota import counted

_FILE = "controller_manager_config.yaml"
_TRANSFORMATION = {"input!": TEXT, "strategy": TEXT, "multiplyBy": TEXT, "outputs": {"*": FACTOR}}
_RESOURCES: dict[str, list[Any]] = {
    "excludeResourcePrefixes": [TEXT],
    "transformations": [_TRANSFORMATION],
    "deviceClassMappings": [{"name!": TEXT, "deviceClassNames!": [TEXT]}],
}
FORM = {
    "resources": _RESOURCES | {"quotaCheckStrategy": TEXT},
    "integrations": {"frameworks": [TEXT]},
    "managedJobsNamespaceSelector": SELECTOR,
    "manageJobsWithoutQueueName": FLAG,
    "waitForPodsReady": {"enable": FLAG, "timeout": TEXT, "blockAdmission": FLAG},
    "fairSharing": {"enable": FLAG, "preemptionStrategies": [TEXT]},
    "featureGates": {"*": FLAG},
}


def configuration_in(inventory: Inventory) -> Item | None:
    """Kueue's Configuration among files, by itself or in its ConfigMap."""
    found = list(inventory.of(CONFIGURATION))
    for holder in inventory.of(CONFIG_MAP):
        text = holder.get("data", _FILE)
        # JobSet and Trainer keep theirs under the same key.
        if isinstance(text, str) and CONFIGURATION.group in text:
            inner = Inventory(from_files=True)
            ManifestReader(inner, [CONFIGURATION]).read(
                "\n" * (holder.at("data", _FILE).line or 0) + text, str(holder.file)
            )
            found += inner.of(CONFIGURATION)
    if other := next((one for one in found if one.body != found[0].body), None):
        raise UsageError(
            f"{other.at()}: differs from the one at {found[0].at()}. Check one cluster's files at a time."
        )
    if found:
        vet(found[0].at(), FORM)
        try:
            pods_ready_block(found[0].body, None)
        except (ValueError, TypeError):
            raise UsageError(
                f"{found[0].at('waitForPodsReady', 'timeout')}: must be a duration such as 10m."
            ) from None
    return next(iter(found), None)


class Scheduling:
    """With no `item`, the Configuration is unknown, and Kueue's defaults stand in for it."""

    def __init__(self, item: Item | None, release: str | None = None) -> None:
        self.item, self.release = item, release
        self.written: dict[str, Any] = item.body if item else {}
        resources = self.written.get("resources") or {}
        self.excluded = tuple(resources.get("excludeResourcePrefixes") or ())
        self.transformations = resources.get("transformations") or []
        self.ignores_uncovered = resources.get("quotaCheckStrategy") == "IgnoreUndeclared"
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
    def fair_sharing(self) -> bool:
        return shares_fairly(self.written)

    def charge(self, requests: Mapping[str, Decimal]) -> Amounts:
        found = charged({name: spelled(amount) for name, amount in requests.items()}, self.written)
        return {name: counted(name, amount) for name, amount in found.items()}

    def passes_through(self, resource: str) -> bool:
        """Whether a request for it is charged as it is, and as nothing else."""
        return resource != "pods" and self.charge({resource: Decimal(2)}) == {resource: 2}

    def for_private_kueue(self) -> dict[str, Any]:
        """Only these are taken: nothing that could hold admission up, or reach out of the machine."""
        resources = {key: dig(self.written, "resources", key) for key in _RESOURCES}
        for key, (form,) in _RESOURCES.items():
            if isinstance(form, dict) and resources[key]:
                names = [name.rstrip("!") for name in form]
                resources[key] = [
                    {name: one[name] for name in names if name in one} for one in resources[key]
                ]
        taken: dict[str, Any] = {"resources": {key: value for key, value in resources.items() if value}}
        if self.fair_sharing:
            usual = ["LessThanOrEqualToFinalShare", "LessThanInitialShare"]
            taken["fairSharing"] = {
                "preemptionStrategies": dig(self.written, "fairSharing", "preemptionStrategies") or usual
            }
        if self.device_names:
            taken["featureGates"] = {"DynamicResourceAllocation": True}
        return taken
