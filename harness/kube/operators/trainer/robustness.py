"""What Trainer does with a job that is bad, and with one that is damaged while it runs."""

import re

from harness.core.errors import Inconclusive
from harness.kube.case.placeholder import observation
from harness.kube.labels import OWNER_LABEL
from harness.kube.objects import condition, say_condition, uid_of
from harness.kube.operators.trainer.train_job import TrainJob
from harness.kube.operators.trainer.trainer import Trainer
from harness.kube.pods.cluster import Cluster
from harness.kube.pods.pod import Pod

_TRIES = 10


@observation
def _is_by_trainer(words: str) -> bool:
    return bool(re.search('admission webhook "[^"]*trainer[^"]*" denied', words))


def refusal_by_webhook(cluster: Cluster) -> str:
    """A schema cannot know that a job's runtime is missing. A policy or Kueue could, and would prove nothing."""
    # Webhooks run side by side and only the first refusal is told, so Kueue's may hide Trainer's for a try.
    for queued in (False, True) * _TRIES:
        words = Trainer(cluster).refusal_without_runtime(queued=queued)
        if _is_by_trainer(words):
            return words
    raise Inconclusive(f"The job was refused before Trainer's webhook saw it: {words}", code="site_rule")


def delete_child_and_wait(job: TrainJob, pod: Pod) -> str:
    """Delete the job's JobSet. Returns how the operator dealt with that, in words."""
    cluster = job.cluster
    children = cluster.watch("JobSet", f"{OWNER_LABEL}={job.name}")
    wait, deadline = cluster.observer.wait, cluster.deadline("admit")
    old = wait("the job's JobSet", lambda: next(iter(children.live.values()), None), deadline, job.describe)
    cluster.delete("JobSet", job.name)  # Trainer gives it the name of its TrainJob

    def reacted() -> bool:
        return bool(condition(job.stored, "Failed")) or any(
            uid_of(new) != uid_of(old) for new in children.live.values()
        )

    wait("a new JobSet, or the TrainJob to say that it failed", reacted, deadline, job.describe)
    if failed := condition(job.stored, "Failed"):
        return f"It says {say_condition(failed)}"
    pod.wait_gone()
    return f"A new JobSet runs pod {job.wait_running(replacing=pod).name}"
