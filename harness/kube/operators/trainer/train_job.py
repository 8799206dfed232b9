"""One TrainJob, as a case follows it."""

from typing import Any

from harness.kube.labels import OWNER_LABEL
from harness.kube.objects import Object, condition, say_conditions
from harness.kube.pods.cluster import Cluster
from harness.kube.pods.pod import Pod
from harness.kube.pods.queued_job import QueuedJob
from harness.kube.pods.volume import SharedVolume


class TrainJob(QueuedJob):
    def __init__(self, cluster: Cluster, obj: Object, checkpoints: SharedVolume | None) -> None:
        cluster.watch_ours("TrainJob")
        super().__init__(cluster, obj)
        self._checkpoints = checkpoints

    @property
    def stored(self) -> Object:
        return self.cluster.current("TrainJob", self.name) or self.obj

    @property
    def _volume(self) -> SharedVolume:
        assert self._checkpoints, "This job saves no checkpoints"
        return self._checkpoints

    def describe(self) -> str:
        return f"TrainJob: {say_conditions(self.stored)}; {super().describe()}"

    def wait_saving(self) -> Pod:
        """Its running pod, once a complete checkpoint is on the volume."""
        volume = self._volume
        volume.open()  # so that a volume which is not writable is told of as that, and not as a crash
        pod = self.wait_running()
        volume.wait_checkpoint(pod)
        return pod

    def wait_resumed(self, replacing: Pod) -> tuple[Pod, int]:
        """Its next pod, and the step from which that says it goes on."""
        pod = self.wait_running(replacing)
        return pod, pod.wait_resumed().step

    def wait_reclaimed_by(self, preemptor: QueuedJob, pod: Pod) -> int:
        """See the quota's owner take the pod's place. Returns the step of the newest complete checkpoint."""
        self.wait_preempted(because="InCohortReclamation")
        pod.wait_gone()
        saved = self._volume.newest_complete_checkpoint(pod)
        preemptor.wait_running()
        return saved

    def wait_ended(self) -> str:
        """`Complete` or `Failed`."""

        def ending() -> Object | None:
            return condition(self.stored, "Complete") or condition(self.stored, "Failed")

        found = self.cluster.observer.wait(
            f"{self.title} to end", ending, self.cluster.deadline("payload"), self.describe
        )
        if found["type"] == "Failed":
            self.cluster.observer.settle()  # its pod's last state and last lines may still be on their way
        return str(found["type"])

    def exit_codes(self) -> list[int]:
        with self.cluster.observer.changed:
            return [pod.ending["exitCode"] for pod in self.cluster.pods_of(self.name) if pod.ending]

    def set_suspended(self, suspended: bool) -> None:
        if self.queued:  # its queue owns `spec.suspend`, and would set it back
            self.admission.set_active(not suspended)
        else:
            self.cluster.change("PATCH", "TrainJob", self.name, {"spec": {"suspend": suspended}})

    def holds_no_pod(self) -> None:
        def pod() -> str | None:
            return next((f"it has {pod.describe()}" for pod in self.pods()), None)

        self.cluster.observer.holds(f"{self.title} has no pod", pod, self.cluster.deadline("quiet"))

    def finish(self, pod: Pod) -> Any:
        """Tell the training to end, and return what it then reports."""
        self._volume.agent.write("finish", "")
        return pod.wait_event("finished", "training to finish")

    def delete_and_wait(self) -> list[str]:
        """Delete it and see its dependants go. Returns the kinds that were there before."""
        cluster = self.cluster
        jobsets = cluster.watch("JobSet", f"{OWNER_LABEL}={self.name}")

        def there() -> list[str]:
            pods = [pod for pod in cluster.pods_of(self.name) if not pod.gone]
            kinds = {"TrainJob": cluster.current("TrainJob", self.name), "JobSet": jobsets.live, "Pod": pods}
            record = {self.admission.kind: self.workload} if self.queued else {}
            return [kind for kind, found in (kinds | record).items() if found]

        with cluster.observer.changed:
            before = there()
        self.release()
        what, deadline = "the TrainJob and its dependants to go", cluster.deadline("evict")
        cluster.observer.wait(
            what, lambda: not there(), deadline, lambda: f"still there: {', '.join(there())}"
        )
        return before

    def _failed(self) -> str | None:
        failed = condition(self.stored, "Failed")
        return f"{self.title} has failed: {self.describe()}" if failed else None
