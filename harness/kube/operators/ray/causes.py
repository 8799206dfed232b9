"""Why KubeRay makes nothing of a RayJob or a RayCluster."""

from collections.abc import Iterator

from harness.kube.diagnosis.cause import Cause, Causes, Outlook
from harness.kube.diagnosis.standing import status_words
from harness.kube.diagnosis.work import Work, is_suspended, say_event
from harness.kube.state.kinds import RAY_CLUSTER, RAY_JOB


def _find(work: Work) -> Iterator[Cause]:
    """Before 0.18.5, Kueue leaves such a job its quota for ever."""
    for obj in () if work.pods else (one for one in work.current if one.kind in (RAY_JOB, RAY_CLUSTER)):
        if obj.get("status", "jobDeploymentStatus") == "ValidationFailed":
            yield _rejected(obj.get("status", "message", default="it is invalid"), status_words(obj))
        elif not is_suspended(obj):
            invalid = (one for one in work.events(obj) if str(one.get("reason")).startswith("InvalidRay"))
            yield from (_rejected(one.get("message", default=""), [say_event(one)]) for one in invalid)


def _rejected(why: str, words: list[str]) -> Cause:
    remedy = "Delete it, correct it, and submit it again."
    return Cause("refused", Outlook.NEVER, f"is rejected by KubeRay: {why.rstrip('.')}", remedy, words)


CAUSES = Causes(_find)
