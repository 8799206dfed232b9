"""Why KServe runs no pod for an InferenceService."""

from collections.abc import Iterator

from harness.kube.diagnosis.cause import Cause, Causes, Outlook
from harness.kube.diagnosis.work import Work
from harness.kube.state.kinds import INFERENCE_SERVICE

_STOP = "serving.kserve.io/stop"


def _find(work: Work) -> Iterator[Cause]:
    if work.obj.kind == INFERENCE_SERVICE and work.obj.get("metadata", "annotations", _STOP) == "true":
        yield Cause("idle", Outlook.IDLE, "has been stopped", f"Remove its annotation {_STOP}.")


CAUSES = Causes(_find)
