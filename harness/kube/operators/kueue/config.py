"""What follows from Kueue's own configuration."""

from collections.abc import Mapping
from decimal import Decimal

from harness.core.support.nested import dig
from harness.core.target.fields import parse_duration
from harness.kube.api.discovery import Kind
from harness.kube.inspection import release_numbers
from harness.kube.inventory.amounts import ZERO, Amounts, amount_of, amounts_of, summed
from harness.kube.objects import Object

# The integration that manages each kind, and the capability by which a target declares it.
INTEGRATIONS = {
    "Job.batch": ("batch/job", "kueue_job"),
    "Pod": ("pod", "kueue_pod"),
    "Deployment.apps": ("deployment", "kueue_deployment"),
    "JobSet.jobset.x-k8s.io": ("jobset.x-k8s.io/jobset", "kueue_jobset"),
    "TrainJob.trainer.kubeflow.org": ("trainer.kubeflow.org/trainjob", "kueue_trainjob"),
}
_IMPLY_POD = {"deployment", "statefulset", "leaderworkerset.x-k8s.io/leaderworkerset"}
_A_YEAR = 365 * 86400


def feature_gate(config: Object | None, name: str, default: bool = False) -> bool:
    return bool(dig(config, "featureGates", name, default=default))


def pods_ready_block(config: Object, release: str | None) -> Object | None:
    """`waitForPodsReady` with its defaults filled in, or None if it is off."""
    block, old_api = config.get("waitForPodsReady"), config.get("apiVersion", "").endswith("v1beta1")
    if feature_gate(config, "DisableWaitForPodsReady") or (block and old_api and not block.get("enable")):
        return None
    if block is None:
        return {"timeout": "30m", "blockAdmission": False} if release_numbers(release) >= (0, 19) else None
    filled = {"timeout": "5m", "blockAdmission": old_api} | dict(block)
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
    return listed | ({"pod"} if listed & _IMPLY_POD else set())


def manages(config: Object | None, *kinds: Kind) -> bool:
    """Whether an integration takes one of these kinds. Unread, the configuration is taken to have all."""
    known = [INTEGRATIONS[str(kind)][0] for kind in kinds if str(kind) in INTEGRATIONS]
    return config is None or not known or not frameworks(config).isdisjoint(known)


def charged(requests: Mapping[str, str], config: Object | None) -> dict[str, Decimal]:
    """What Kueue counts for a pod's requests: it drops the excluded ones, and then transforms the rest."""
    excluded = tuple(dig(config, "resources", "excludeResourcePrefixes", default=[]))
    rules = {rule["input"]: rule for rule in dig(config, "resources", "transformations", default=[])}
    asked = {name: amount_of(amount) for name, amount in requests.items() if not name.startswith(excluded)}
    kept: Amounts = {}
    outputs = []
    for name, amount in asked.items():
        rule = rules.get(name, {})
        amount *= asked.get(rule.get("multiplyBy", ""), 1)
        factors = amounts_of(rule.get("outputs"))
        outputs.append({output: amount * factor for output, factor in factors.items()})
        if rule.get("strategy") != "Replace":
            kept[name] = amount
    # A negative output is an allowance. It offsets other outputs, and never what the pod itself requests.
    return summed([kept, {name: max(ZERO, total) for name, total in summed(outputs).items()}])
