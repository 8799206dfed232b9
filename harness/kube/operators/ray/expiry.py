"""A RayJob's deadline."""

from harness.core.support.nested import dig
from harness.kube.objects import Object

_SUBMITTER_RETRIES = 2  # KubeRay's default


def end_at_expiry(spec: Object, lifetime: float) -> None:
    """KubeRay replaces a pod that ran out of time, so the job needs a deadline of its own.

    The submitter's Job outlives that, and each new try waits for the Ray cluster that has gone. KubeRay gives
    that Job no deadline, so its tries share the lifetime.
    """
    spec["activeDeadlineSeconds"] = max(1, int(lifetime))
    retries = dig(spec, "submitterConfig", "backoffLimit", default=_SUBMITTER_RETRIES)
    if retries > _SUBMITTER_RETRIES:
        retries = spec["submitterConfig"]["backoffLimit"] = _SUBMITTER_RETRIES
    spec["submitterPodTemplate"]["spec"]["activeDeadlineSeconds"] = max(1, int(lifetime / (retries + 1)))
