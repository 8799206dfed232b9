"""Why Trainer makes nothing of a TrainJob."""

from collections.abc import Iterator

from harness.kube.diagnosis.cause import Cause, Causes, Outlook
from harness.kube.diagnosis.work import Work
from harness.kube.inventory.objects import GroupKind
from harness.kube.state.kinds import TRAIN_JOB

_RUNTIMES = (
    GroupKind(TRAIN_JOB.group, "ClusterTrainingRuntime", False),
    GroupKind(TRAIN_JOB.group, "TrainingRuntime"),
)


def _find(work: Work) -> Iterator[Cause]:
    """Trainer's webhook looks for the runtime only when the job is made."""
    if work.obj.kind == TRAIN_JOB and not work.pods:
        reference = work.obj.get("spec", "runtimeRef", default={})
        kind, name = _RUNTIMES[reference.get("kind") == _RUNTIMES[1].name], reference.get("name")
        if name and not work.state.get(kind, name, work.namespace):
            says = f"gets no pods: its {kind.name} {name} does not exist"
            yield Cause("missing-object", Outlook.NEVER, says, "Create that runtime again.")


CAUSES = Causes(_find, reads=_RUNTIMES)
