"""Why KubeRay makes nothing of a RayJob."""

from collections.abc import Iterator

from harness.kube.diagnosis.cause import Cause, Causes, Outlook
from harness.kube.diagnosis.standing import status_words
from harness.kube.diagnosis.work import Work, is_suspended, say_event
from harness.kube.state.kinds import RAY_JOB


def _find(work: Work) -> Iterator[Cause]:
    """Before 0.18.5, Kueue leaves such a job its quota for ever."""
    job = work.obj
    failed = job.get("status", "jobDeploymentStatus") == "ValidationFailed"
    if job.kind != RAY_JOB or work.pods or (is_suspended(job) and not failed):
        return
    invalid = [one for one in work.events(job) if str(one.get("reason")).startswith("InvalidRayJob")]
    for about in [job] if failed else invalid[:1]:
        why = about.get("status", "message") or about.get("message", default="it is invalid")
        words = status_words(job) if failed else [say_event(about)]
        remedy = "Delete it, correct it, and submit it again."
        yield Cause("refused", Outlook.NEVER, f"is rejected by KubeRay: {why.rstrip('.')}", remedy, words)


CAUSES = Causes(_find)
