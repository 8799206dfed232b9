"""Keeps an autoscaler from buying a node for the run's pods. It reads no Node, so it holds for every user."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from harness.core.support.nested import dig, merged
from harness.kube.case.run_scope import RunScope
from harness.kube.objects import Object
from harness.kube.operators.kueue.facts import KueueFacts
from harness.kube.operators.kueue.keys import KueueKeys

KARPENTER = "karpenter.sh"
# Cluster Autoscaler passes over a pod that is younger than this.
_TOO_YOUNG = {"cluster-autoscaler.kubernetes.io/pod-scale-up-delay": "87600h"}
# Every working node meets one of these, and no node that Karpenter only plans does. It ignores a pending pod
# whose first term has the first, whatever its priority.
_NOT_PLANNED = (
    {"key": f"{KARPENTER}/nodepool", "operator": "DoesNotExist"},
    {"key": f"{KARPENTER}/initialized", "operator": "Exists"},
)
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def on_existing_nodes(scope: RunScope, manifest: Object) -> Object:
    """The manifest, with each pod in it kept to the nodes that are there. A second call changes nothing."""
    if scope.may_add_nodes:
        return manifest
    manifest = deepcopy(manifest)
    # Cluster Autoscaler would delay an allowed ProvisioningRequest too. Clean-up has no facts, only the key.
    provisions = (
        scope.settings.queues
        and scope.settings.of(KueueKeys).kueue.may_provision
        and scope.facts.of(KueueFacts).queue_provisions is not False
    )
    for template, pod in list(_pods(manifest, manifest)):
        if not provisions:
            template["metadata"] = merged(template.get("metadata"), {"annotations": _TOO_YOUNG})
        if KARPENTER in scope.facts.served:
            terms = dig(pod, "affinity", "nodeAffinity", _REQUIRED, "nodeSelectorTerms") or [{}]
            required = {"nodeAffinity": {_REQUIRED: {"nodeSelectorTerms": _narrowed(terms)}}}
            pod["affinity"] = merged(pod.get("affinity"), required)
    return manifest


def _narrowed(terms: list[Object]) -> list[Object]:
    """Terms are alternatives, so each must have one of the rules."""
    if all(any(rule in (term.get("matchExpressions") or []) for rule in _NOT_PLANNED) for term in terms):
        return terms
    return [
        term | {"matchExpressions": [*(term.get("matchExpressions") or []), rule]}
        for rule in _NOT_PLANNED
        for term in terms
    ]


def _pods(value: Any, template: Object) -> Iterator[tuple[Object, Object]]:
    """Each pod's spec, with the nearest mapping around it that has a `spec`, whose annotations the pod gets."""
    if isinstance(value, list):
        for item in value:
            yield from _pods(item, template)
    elif isinstance(value, dict):
        containers = value.get("containers")
        # What names no image is only a patch over a pod that is defined elsewhere.
        if isinstance(containers, list) and any(dig(one, "image") for one in containers):
            yield template, value
        else:
            yield from _pods(list(value.values()), value if "spec" in value else template)
