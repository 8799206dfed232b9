"""Kueue's own configuration, and what follows from it."""

from collections.abc import Mapping
from decimal import Decimal

import yaml

from harness.core.nested import dig
from harness.core.target.cluster import ClusterSection
from harness.kube.client import KubeClient
from harness.kube.discovery import minor_of
from harness.kube.kinds import Routes
from harness.kube.objects import Object, quantity

KUEUE_CONFIG_MAP = "kueue-manager-config"
_USUAL_NAMESPACES = ("kueue-system", "openshift-kueue-operator")


def read(client: KubeClient, settings: ClusterSection) -> Object | None:
    named = settings.kueue.namespace
    for namespace in [named] if named else _USUAL_NAMESPACES:
        found = client.get(Routes({}).path("ConfigMap", namespace, KUEUE_CONFIG_MAP))
        if text := dig(found, "data", "controller_manager_config.yaml"):
            return dict(yaml.safe_load(text))
    return None


def pods_ready_block(config: Object, release: str | None) -> Object | None:
    """`waitForPodsReady` with its defaults filled in, or None if it is off."""
    block, old_api = config.get("waitForPodsReady"), config.get("apiVersion", "").endswith("v1beta1")
    if block is None:
        on_by_default = (minor_of(release) or (0, 0)) >= (0, 19)
        return {"timeout": "30m", "blockAdmission": False} if on_by_default else None
    if old_api and not block.get("enable"):
        return None
    return {"timeout": "5m", "blockAdmission": old_api} | dict(block)


def charged(requests: Mapping[str, str], config: Object | None) -> dict[str, Decimal]:
    """What Kueue counts for these requests, after the transformations in its configuration."""
    asked = {name: quantity(amount) for name, amount in requests.items()}
    counted = dict(asked)
    for rule in dig(config, "resources", "transformations", default=[]):
        if rule["input"] in asked:
            amount = asked[rule["input"]] * asked.get(rule.get("multiplyBy"), 1)
            if rule.get("strategy") == "Replace":
                del counted[rule["input"]]
            for name, factor in (rule.get("outputs") or {}).items():
                counted[name] = counted.get(name, 0) + amount * quantity(factor)
    return counted
