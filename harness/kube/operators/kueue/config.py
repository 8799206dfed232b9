"""What follows from Kueue's own configuration."""

from collections.abc import Iterable, Mapping
from decimal import Decimal
from math import ceil
from typing import TYPE_CHECKING

from harness.core.support.nested import dig
from harness.core.target.fields import parse_duration
from harness.kube.inventory.amounts import ZERO, Amounts, amount_of, amounts_of, summed
from harness.kube.inventory.versions import release_numbers
from harness.kube.objects import Object, name_of

if TYPE_CHECKING:  # `check --static` reads this module, and loads no client
    from harness.kube.api.discovery import Kind

# The integrations that a target can declare, each with its capability.
INTEGRATIONS = {
    "Job.batch": ("batch/job", "kueue_job"),
    "Pod": ("pod", "kueue_pod"),
    "Deployment.apps": ("deployment", "kueue_deployment"),
    "JobSet.jobset.x-k8s.io": ("jobset.x-k8s.io/jobset", "kueue_jobset"),
    "TrainJob.trainer.kubeflow.org": ("trainer.kubeflow.org/trainjob", "kueue_trainjob"),
    "RayJob.ray.io": ("ray.io/rayjob", "kueue_rayjob"),
    "PyTorchJob.kubeflow.org": ("kubeflow.org/pytorchjob", "kueue_pytorchjob"),
    "MPIJob.kubeflow.org": ("kubeflow.org/mpijob", "kueue_mpijob"),
    "LeaderWorkerSet.leaderworkerset.x-k8s.io": (
        "leaderworkerset.x-k8s.io/leaderworkerset",
        "kueue_leaderworkerset",
    ),
}
THROUGH_PODS = {"deployment", "statefulset", "leaderworkerset.x-k8s.io/leaderworkerset"}
"""The integrations that hold a kind's pods and not the object itself. Each turns `pod` on."""
_A_YEAR = 365 * 86400


def feature_gate(config: Object | None, name: str, default: bool = False) -> bool:
    return bool(dig(config, "featureGates", name, default=default))


def pods_ready_block(config: Object, release: str | None) -> Object | None:
    """`waitForPodsReady` with its defaults filled in, or None if it is off."""
    block, old_api = config.get("waitForPodsReady"), config.get("apiVersion", "").endswith("v1beta1")
    # From 0.19 it is on unless its gate says otherwise, but a file of v1beta1 must still enable it.
    on = dig(block, "enable") if old_api else block is not None or release_numbers(release) >= (0, 19)
    if not on or feature_gate(config, "DisableWaitForPodsReady"):
        return None
    usual = {"timeout": "5m" if old_api else "30m", "blockAdmission": old_api}
    filled = usual | {key: value for key, value in dict(block or {}).items() if value is not None}
    if not old_api and not float(parse_duration(filled["timeout"])):
        filled["timeout"] = usual["timeout"]
    # OpenShift's operator writes "off" as a timeout of a year.
    off = float(parse_duration(filled["timeout"])) >= _A_YEAR and not filled["blockAdmission"]
    return None if off else filled


def blocks_admission(config: Object | None, release: str | None) -> bool:
    return bool(dig(pods_ready_block(config or {}, release), "blockAdmission"))


def shares_fairly(config: Object) -> bool:
    old_api = config.get("apiVersion", "").endswith("v1beta1")
    return bool(dig(config, "fairSharing", "enable")) if old_api else config.get("fairSharing") is not None


def frameworks(config: Object) -> set[str]:
    listed = set(dig(config, "integrations", "frameworks") or ["batch/job"])
    external = set(dig(config, "integrations", "externalFrameworks") or [])
    return listed | external | ({"pod"} if listed & THROUGH_PODS else set())


def manages(config: Object | None, *kinds: "Kind") -> bool:
    """Whether an integration takes one of these kinds. Unread, the configuration is taken to have all."""
    known = [kind.integration for kind in kinds if kind.integration]
    return config is None or not known or not frameworks(config).isdisjoint(known)


def counts_devices(config: Object | None, release: str | None) -> bool:
    """Whether Kueue charges for the devices of DRA. In 0.18 the gate was renamed, and turned on."""
    renamed = feature_gate(config, "KueueDRAIntegration", release_numbers(release) >= (0, 18))
    return renamed or feature_gate(config, "DynamicResourceAllocation")


def refuses_claims(config: Object | None, release: str | None) -> bool:
    """Whether Kueue never admits a pod that names a ResourceClaim."""
    rejects = feature_gate(
        config, "KueueDRARejectWorkloadsWhenDRADisabled", release_numbers(release) >= (0, 18)
    )
    return rejects or counts_devices(config, release)


def maps_extended_resources(config: Object | None, release: str | None) -> bool:
    """Whether a resource that a mapped DeviceClass backs is charged under the mapped name."""
    renamed = feature_gate(config, "KueueDRAIntegrationExtendedResource", release_numbers(release) >= (0, 19))
    gated = renamed or feature_gate(config, "DRAExtendedResources")
    return gated and counts_devices(config, release) and bool(dig(config, "resources", "deviceClassMappings"))


def mapped_names(config: Object | None, device_classes: Iterable[Object]) -> dict[str, str]:
    """The name in quotas of each resource that one of these backs. Of two classes, the newer one counts."""
    mappings = dig(config, "resources", "deviceClassMappings", default=[])
    mapped = {name: mapping["name"] for mapping in mappings for name in mapping["deviceClassNames"]}
    by_name = sorted(device_classes, key=name_of, reverse=True)
    return {
        resource: mapped.get(name_of(one), resource)
        for one in sorted(by_name, key=lambda one: one["metadata"].get("creationTimestamp") or "")
        if (resource := dig(one, "spec", "extendedResourceName"))
    }


def ignores_uncovered(config: Object | None, release: str | None) -> bool:
    """Whether a queue admits a job that asks for a resource which the queue does not cover."""
    gated = feature_gate(config, "QuotaCheckStrategy", not () < release_numbers(release) < (0, 19))
    return gated and dig(config, "resources", "quotaCheckStrategy") == "IgnoreUndeclared"


def charged(
    requests: Mapping[str, str], config: Object | None, release: str | None = None
) -> dict[str, Decimal]:
    """What Kueue counts for a pod's requests: it drops the excluded ones, and then transforms the rest.

    A release that is not known is taken for the newest.
    """
    numbers = release_numbers(release)
    multiplies_retained = () < numbers < (0, 18, 6) or numbers == (0, 19, 0)
    excluded = tuple(dig(config, "resources", "excludeResourcePrefixes", default=[]))
    rules = {rule["input"]: rule for rule in dig(config, "resources", "transformations", default=[])}
    asked = {name: amount_of(amount) for name, amount in requests.items() if not name.startswith(excluded)}
    kept: Amounts = {}
    outputs = []
    for name, amount in asked.items():
        rule = rules.get(name, {})
        multiplied = amount * asked.get(rule.get("multiplyBy", ""), 1)
        scale = Decimal(ceil(amount)) if () < numbers < (0, 15) else multiplied
        outputs.append({output: scale * factor for output, factor in amounts_of(rule.get("outputs")).items()})
        if rule.get("strategy") != "Replace":
            kept[name] = multiplied if multiplies_retained else amount
    # A negative output is an allowance. It offsets other outputs, and never what the pod itself requests.
    return summed([kept, {name: max(ZERO, total) for name, total in summed(outputs).items()}])
