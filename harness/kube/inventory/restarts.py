"""The settings under which a job's ranks restart together, and what a job lacks of them.

The recovery cases run these very settings, and C85 and `check` recommend them.
"""

from dataclasses import dataclass
from typing import Any

import yaml

from harness.core.support.nested import Key, dig

Spec = dict[str, Any]
# With Kueue's gate FailureRecoveryPolicy, such a pod is removed from a dead node.
POD_ANNOTATIONS = {"kueue.x-k8s.io/safe-to-forcefully-delete": "true"}
# A Job has a default for the status, but the CRDs of Trainer 2.1 require it.
DISRUPTED = {"type": "DisruptionTarget", "status": "True"}
# Of each Job in a JobSet. The first failed pod fails it, and an eviction does so under a reason of its own.
JOB_SETTINGS: Spec = {
    "backoffLimit": 0,
    "podFailurePolicy": {"rules": [{"action": "FailJob", "onPodConditions": [DISRUPTED]}]},
}
_USUAL_RETRIES = 3


def failure_policy(retries: int = _USUAL_RETRIES) -> Spec:
    """Of a JobSet."""
    evicted = {"name": "evicted", "action": "RestartJobSetAndIgnoreMaxRestarts"}
    return {"maxRestarts": retries, "rules": [evicted | {"onJobFailureReasons": ["PodFailurePolicy"]}]}


@dataclass(frozen=True)
class Gap:
    key: Key  # from the spec
    problem: str
    fix: str


def _listed(value: object, *keys: str) -> list[Any]:
    return found if isinstance(found := dig(value, *keys), list) else []


def _flow(value: object) -> str:
    return yaml.safe_dump(value, default_flow_style=True, sort_keys=False, width=1000).strip()


def job_set_gap(spec: Spec, training: list[str], ranks: int) -> Gap | None:
    """`training` names the replicated Jobs that run the ranks. A runtime's template is a JobSet's too."""
    fix = (
        f"Give the JobSet's spec failurePolicy: {_flow(failure_policy())}, each Job's spec "
        f"{_flow(JOB_SETTINGS)[1:-1]}, and its pods restartPolicy: Never."
    )
    for place, job in enumerate(_listed(spec, "replicatedJobs")):
        key, written = ("replicatedJobs", place, "template", "spec"), dig(job, "template", "spec", default={})
        rules = _listed(written, "podFailurePolicy", "rules")
        fails_at_once = dig(written, "backoffLimit") == 0 or any(
            dig(rule, "action") == "FailJob" and dig(rule, "onExitCodes", "operator") == "NotIn"
            for rule in rules
        )
        in_place = dig(spec, "failurePolicy", "restartStrategy") == "InPlaceRestart"
        if ranks > 1 and dig(job, "name") in training and not (fails_at_once or in_place):
            return Gap(
                (*key, "backoffLimit"), "a rank that fails restarts alone, while the others wait for it", fix
            )
    actions = [dig(rule, "action") for rule in _listed(spec, "failurePolicy", "rules")]
    if dig(spec, "failurePolicy", "maxRestarts") or "RestartJobSetAndIgnoreMaxRestarts" in actions:
        return None
    return Gap(("failurePolicy",), "one rank that fails ends the whole job", fix)


def pytorch_job_gap(spec: Spec) -> Gap | None:
    """Its operator restarts no gang, so the most that it can have is that each rank restarts itself."""
    fix = (
        "Give each replica restartPolicy: OnFailure, its collectives a timeout, and its container a livenessProbe "
        "that fails while no step is made."
    )
    for name, replica in dig(spec, "pytorchReplicaSpecs", default={}).items():
        if dig(replica, "restartPolicy") in ("Never", "ExitCode"):
            key = ("pytorchReplicaSpecs", name, "restartPolicy")
            return Gap(key, "a rank that gives up on a lost one ends the whole job", fix)
    return None


def ray_job_gap(spec: Spec) -> Gap | None:
    if spec.get("backoffLimit"):
        return None
    fix = f"Set backoffLimit: {_USUAL_RETRIES}, so that KubeRay starts it again on a new Ray cluster."
    return Gap(
        ("backoffLimit",), "a worker that is lost ends the whole job, unless its driver replaces it", fix
    )


def job_gap(spec: Spec, ranks: int) -> Gap | None:
    if ranks == 1:
        ends = Gap(("backoffLimit",), "its one failure ends the job", f"Set backoffLimit: {_USUAL_RETRIES}.")
        return ends if spec.get("backoffLimit") == 0 else None
    problem = (
        "a rank that fails restarts alone or ends the whole job, since a Job cannot restart its pods together"
    )
    return Gap(("parallelism",), problem, "Run it in a JobSet with a failurePolicy.")
