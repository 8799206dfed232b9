"""Why KubeRay makes nothing of a RayJob."""

from collections.abc import Iterator

from harness.kube.diagnosis.cause import Cause, Causes, Outlook
from harness.kube.diagnosis.standing import status_words
from harness.kube.diagnosis.work import Work
from harness.kube.state.kinds import RAY_JOB


def _find(work: Work) -> Iterator[Cause]:
    """Before 0.18.5, Kueue leaves such a job its quota for ever."""
    if work.obj.kind == RAY_JOB and work.obj.get("status", "jobDeploymentStatus") == "ValidationFailed":
        remedy = "Delete it, correct it, and submit it again."
        yield Cause(
            "refused", Outlook.NEVER, "gets no pods: KubeRay finds it invalid", remedy, status_words(work.obj)
        )


CAUSES = Causes(_find)
