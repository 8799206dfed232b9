"""One TrainJob, as a case follows it."""

from harness.kube.labels import OWNER_LABEL
from harness.kube.objects import condition, say_condition
from harness.kube.pods.pod import Pod
from harness.kube.training.job import TrainingJob


class TrainJob(TrainingJob):
    """A TrainJob. It has the attributes of a `QueuedJob`."""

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
