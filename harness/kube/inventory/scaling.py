"""How many replicas something has, once a HorizontalPodAutoscaler has had its say."""

from dataclasses import replace

from harness.kube.inventory.jobs import GenericJob, count_at
from harness.kube.inventory.objects import GroupKind, Inventory, KubeObject
from harness.kube.inventory.schema import TEXT, validate

AUTOSCALER = GroupKind("autoscaling", "HorizontalPodAutoscaler")


def target_of(autoscaler: KubeObject) -> tuple[str, str, str]:
    """The namespace, the kind and the name of what it scales."""
    target = validate(autoscaler.at("spec", "scaleTargetRef"), {"kind": TEXT, "name": TEXT}) or {}
    return autoscaler.namespace, target.get("kind") or "", target.get("name") or ""


def scaled(job: GenericJob, inventory: Inventory) -> GenericJob:
    """With the most replicas that it may have."""
    obj = job.obj
    ref, fewest = obj.at("spec", "replicas"), None
    for autoscaler in inventory.by(target_of, AUTOSCALER).get((obj.namespace, obj.kind.name, obj.name), ()):
        ref, fewest = autoscaler.at("spec", "maxReplicas"), count_at(autoscaler.at("spec", "minReplicas"))
    return replace(job, replicas=count_at(ref), replicas_field=ref, fewest_replicas=fewest)
