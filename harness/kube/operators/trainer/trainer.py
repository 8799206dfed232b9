"""Submits TrainJobs, whichever kinds the target lists."""

import re
from functools import cached_property
from typing import Unpack

from harness.core.capabilities import Need
from harness.core.cases.footprint import declares
from harness.core.errors import Inconclusive
from harness.kube.case.placeholder import observation
from harness.kube.operators.trainer.job_kind import TrainJobKind
from harness.kube.operators.trainer.train_job import TrainJob
from harness.kube.pods.spec import Program
from harness.kube.training.jobs import JobOptions, TrainingJobs
from harness.kube.training.kind import JobKind
from harness.kube.training.recipes import Recipe

_BY_TRAINER = 'admission webhook "[^"]*trainer[^"]*" denied'
_TRIES = 10


@observation
def _is_trainers(words: str) -> bool:
    return bool(re.search(_BY_TRAINER, words))


@declares(needs=[Need.TRAINER], creates=["ConfigMap", "TrainingRuntime", "TrainJob"])
@declares(when=["set_suspended"], changes=["TrainJob"])
class Trainer(TrainingJobs):
    """Submits TrainJobs, each with a namespaced runtime of its own, whichever kinds the target lists."""

    family = None
    _handle = TrainJob

    @cached_property
    def _kind(self) -> JobKind:
        return TrainJobKind()

    def submit(self, work: Recipe | Program, **options: Unpack[JobOptions]) -> TrainJob:
        """Create a TrainJob, with a runtime of its own that runs `work`, without waiting. The options are
        those of `TrainingJobs.submit`.
        """
        job = super().submit(work, **options)
        assert isinstance(job, TrainJob)
        return job

    def refusal_without_runtime(self) -> str:
        """The server's words on a TrainJob whose runtime does not exist. The case fails if it is accepted."""
        return self._refusal_naming_its_cause()[0]

    def refusal_by_webhook(self) -> str:
        """Likewise, but the words of Trainer's own webhook: a refusal by a policy or by Kueue proves nothing of it."""
        # Webhooks run side by side and only the first refusal is told, so Kueue's may hide Trainer's for a try.
        for queued in (False, True) * _TRIES:
            if _is_trainers(words := self._refusal(queued=queued)[0]):
                return words
        raise Inconclusive(f"The job was refused before Trainer's webhook saw it: {words}", code="site_rule")
