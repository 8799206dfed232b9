"""A job that saves checkpoints and resumes from them."""

import json
import time
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, TypeVar

from harness.kube.objects import Object
from harness.kube.pods.cluster import Cluster
from harness.kube.pods.pod import Pod
from harness.kube.pods.queued_job import QueuedJob
from harness.kube.pods.volume import SharedVolume

T = TypeVar("T")
_EARLY_SECONDS = 2


class CheckpointingJob(QueuedJob):
    def __init__(self, cluster: Cluster, obj: Object, checkpoints: SharedVolume | None) -> None:
        super().__init__(cluster, obj)
        self._checkpoints = checkpoints

    @property
    def _volume(self) -> SharedVolume:
        assert self._checkpoints, "This job saves no checkpoints"
        return self._checkpoints

    def wait_saving(self) -> Pod:
        """For a `Recipe`: its running pod, once a complete checkpoint is on the volume."""
        self._volume.open()  # so that a volume which is not writable is not told of as a crash
        pod = self.wait_pods()[0]
        if not self._ahead_of_kubelet(pod, lambda: any(self._volume.checkpoints().values())):
            pod = self.wait_running()
            self._volume.wait_checkpoint(pod)
        return pod

    def wait_resumed(self, replacing: Pod) -> tuple[Pod, int]:
        """The pod that follows `replacing`, and the step from which it says that it goes on."""
        pod = self.wait_pods(replacing=replacing)[0]
        if resumed := self._early_event(pod, "resumed"):
            return pod, resumed.step
        pod = self.wait_running(replacing)
        return pod, pod.wait_resumed().step

    def wait_reclaimed_by(self, preemptor: QueuedJob, pod: Pod) -> int:
        """Wait until the quota's owner runs in the place of `pod`. Returns the step of the newest complete
        checkpoint.
        """
        self.wait_preempted(because="InCohortReclamation")
        pod.wait_gone()
        saved = self._volume.newest_complete_checkpoint(pod)
        preemptor.wait_running()
        return saved

    def finish(self, pod: Pod) -> Any:
        """Tell a `Recipe` to end. Returns the event that the pod then prints, with its last `step` and the
        `digest` of its weights.
        """
        self._volume.agent.write("finish", "")
        return self._early_event(pod, "finished") or pod.wait_event("finished", "training to finish")

    def _early_event(self, pod: Pod, kind: str) -> Any:
        line = self._ahead_of_kubelet(pod, lambda: self._volume.agent.read(f"{kind}-{pod.name}"))
        return SimpleNamespace(**json.loads(line.partition(" ")[2])) if line and line.endswith("\n") else None

    def _ahead_of_kubelet(self, pod: Pod, read: Callable[[], T]) -> T | None:
        """What `read` finds on the volume before the kubelet, which is up to a second late, reports the pod.

        Where it finds nothing, as on a slower cluster, the usual waits follow.
        """
        end = time.monotonic() + _EARLY_SECONDS
        while not (pod.started or pod.leaving) and time.monotonic() < end:
            if pod.node and (found := read()):
                self.cluster.tracker.note_running(pod)
                return found
            time.sleep(0.02)
        return None
