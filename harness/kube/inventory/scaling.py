"""How many replicas something has, once an autoscaler has had its say."""

from dataclasses import replace

from harness.kube.inventory.jobs import GenericJob, count_at
from harness.kube.inventory.objects import GroupKind, Inventory, KubeObject
from harness.kube.inventory.schema import TEXT, validate
from harness.kube.state.kinds import AUTOSCALER as AUTOSCALER

# KEDA's. On a cluster it has made a HorizontalPodAutoscaler, so it is read only from files.
SCALED_OBJECT = GroupKind("keda.sh", "ScaledObject")
# The fields of the most and the fewest replicas, and the most where none is written.
_BOUNDS = {
    SCALED_OBJECT: ("maxReplicaCount", "minReplicaCount", 100),
    AUTOSCALER: ("maxReplicas", "minReplicas", 1),
}


def target_of(autoscaler: KubeObject) -> tuple[str, str, str]:
    """The namespace, the kind and the name of what it scales."""
    target = validate(autoscaler.at("spec", "scaleTargetRef"), {"kind": TEXT, "name": TEXT}) or {}
    return autoscaler.namespace, target.get("kind") or "Deployment", target.get("name") or ""


def scaled(job: GenericJob, inventory: Inventory) -> GenericJob:
    """With the most replicas that it may have."""
    obj = job.obj
    ref, usual, fewest = obj.at("spec", "replicas"), 1, None
    for kind, (most, least, default) in _BOUNDS.items():
        for one in inventory.by(target_of, kind).get((obj.namespace, obj.kind.name, obj.name), ()):
            ref, usual, fewest = one.at("spec", most), default, count_at(one.at("spec", least)) or 1
    return replace(job, replicas=count_at(ref, usual), replicas_field=ref, fewest_replicas=fewest)
