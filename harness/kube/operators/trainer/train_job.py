"""One TrainJob, as a case follows it."""

from harness.kube.labels import OWNER_LABEL
from harness.kube.objects import Object, condition, say_condition, say_conditions
from harness.kube.pods.pod import Pod
from harness.kube.training.job import CheckpointingJob


class TrainJob(CheckpointingJob):
    """A TrainJob. It has the attributes of a `QueuedJob`."""

    @property
    def stored(self) -> Object:
        """The TrainJob as last seen."""
        return self.cluster.current("TrainJob", self.name) or self.obj

    def describe(self) -> str:
        """The state of the job, its Workload and its pods, for a failure's message."""
        return f"TrainJob: {say_conditions(self.stored)}; {super().describe()}"

    def wait_ended(self) -> str:
        """Wait until it ends. Returns `Complete` or `Failed`."""

        def ending() -> Object | None:
            return condition(self.stored, "Complete") or condition(self.stored, "Failed")

        found = self.cluster.wait(f"{self.title} to end", ending, "payload", self.describe)
        if found["type"] == "Failed":
            self.cluster.observer.settle()  # its pod's last state and last lines may still be on their way
        return str(found["type"])

    def exit_codes(self) -> list[int]:
        """Those of its pods that have ended."""
        with self.cluster.observer.changed:
            return [pod.ending["exitCode"] for pod in self.cluster.pods_of(self.name) if pod.ending]

    def set_suspended(self, suspended: bool) -> None:
        """Suspend or resume it, through its Workload if it is in a queue."""
        if self.queued:  # its queue owns `spec.suspend`, and would set it back
            self.admission.set_active(not suspended)
        else:
            self.cluster.change("PATCH", "TrainJob", self.name, {"spec": {"suspend": suspended}})

    def holds_no_pod(self) -> None:
        """See that it has no pod for a while."""

        def pod() -> str | None:
            return next((f"it has {pod.describe()}" for pod in self.pods()), None)

        self.cluster.holds(f"{self.title} has no pod", pod)

    def delete_and_wait(self) -> list[str]:
        """Delete it, and wait until its JobSet, pods and Workload have gone. Returns the kinds that were
        there before.
        """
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
        what = "the TrainJob and its dependants to go"
        cluster.wait(what, lambda: not there(), "evict", lambda: f"still there: {', '.join(there())}")
        return before

    def delete_jobset_and_wait(self, pod: Pod) -> str:
        """Delete the JobSet that runs `pod`, and see a new one run or the job fail. Returns which, in words."""
        cluster = self.cluster
        jobsets = cluster.watch("JobSet", f"{OWNER_LABEL}={self.name}")
        old = cluster.wait("the job's JobSet", lambda: set(jobsets.live), "admit", self.describe)
        cluster.delete("JobSet", self.name)  # Trainer gives it the name of its TrainJob

        def reacted() -> bool:
            return bool(condition(self.stored, "Failed") or jobsets.live.keys() - old)

        cluster.wait("a new JobSet, or the TrainJob to say that it failed", reacted, "admit", self.describe)
        if failed := condition(self.stored, "Failed"):
            return f"It says {say_condition(failed)}"
        pod.wait_gone()
        return f"A new JobSet runs pod {self.wait_running(replacing=pod).name}"

    def _failed(self) -> str | None:
        failed = condition(self.stored, "Failed")
        return f"{self.title} has failed: {self.describe()}" if failed else None
