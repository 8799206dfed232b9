"""A JobSet's deadline. It has no field for one, and would replace or restart pods that ran out of time."""

from harness.kube.objects import Object

_EXPIRED = {"name": "mlconformExpired", "action": "FailJobSet", "onJobFailureReasons": ["DeadlineExceeded"]}


def end_at_expiry(spec: Object, lifetime: float) -> None:
    """A Job starts before its pods, so its deadline comes first. The first rule that matches decides."""
    for job in spec["replicatedJobs"]:
        job["template"]["spec"]["activeDeadlineSeconds"] = max(1, int(lifetime))
    if policy := spec.get("failurePolicy"):
        policy["rules"] = [_EXPIRED, *(policy.get("rules") or [])]
