"""A job of any kind, as a case follows it: its ranks, its end, and the checkpoints that it resumes from."""

import json
import time
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, TypeVar

from harness.core.errors import Inconclusive
from harness.core.timeline import expect
from harness.kube.labels import OWNER_LABEL, RANK_LABEL
from harness.kube.objects import Object, label
from harness.kube.pods.cluster import Cluster
from harness.kube.pods.pod import Pod
from harness.kube.pods.queued_job import PreemptionTimes, QueuedJob
from harness.kube.pods.volume import SharedVolume
from harness.kube.training.kind import JobKind

T = TypeVar("T")
_EARLY_SECONDS = 2


class TrainingJob(QueuedJob):
    """A job of any kind. It has the attributes of a `QueuedJob`, and its pods are those of its ranks."""

    def __init__(
        self, cluster: Cluster, obj: Object, kind: JobKind, checkpoints: SharedVolume | None
    ) -> None:
        self._kind, self._checkpoints = kind, checkpoints
        self._found: list[int] | None = None  # the complete checkpoints that its newest pod saw at its start
        super().__init__(cluster, obj)
        if kind.launched:
            cluster.observer.guards.append(self._require_launchable)

    @property
    def stored(self) -> Object:
        """The job as last seen."""
        return self.cluster.current(self._kind.kind, self.name) or self.obj

    @property
    def kinds(self) -> list[str]:
        """Its own kind and those that it has while it runs, such as `JobSet`, `Pod` and `Workload`."""
        record = [self.admission.kind] if self.queued else []
        return [self._kind.kind.name, *self._kind.makes, "Pod", *record]

    def pods(self) -> list[Pod]:
        """Its ranks' pods that are not being deleted. A head, a launcher or a submitter is none of them."""
        return list(filter(self._is_rank, super().pods()))

    def describe(self) -> str:
        """The state of the job, its Workload and its pods, for a failure's message."""
        helpers = (pod.describe() for pod in self._helpers() if not pod.leaving or pod.crashed)
        own = f"{self._kind.kind.name}: {self._kind.describe(self.stored)}"
        return "; ".join([own, super().describe(), *helpers])

    def wait_all_running(self, count: int, replacing: Pod | None = None) -> list[Pod]:
        """Like `wait_pods`, until the ranks have started."""
        pods = super().wait_all_running(count, replacing)

        def launched() -> bool:
            return all(pod.events("launched") for pod in pods)

        if self._kind.launched:
            what = f"the ranks of {self.title} to be launched"
            self.cluster.wait(what, launched, "start", self.describe, self._failed)
        return pods

    def wait_replaced(self, pod: Pod, by: QueuedJob) -> PreemptionTimes:
        """After `wait_preempted`: wait until the preemptor `by` runs, and this job can safely resume."""
        times = super().wait_replaced(pod, by)
        if not self._kind.ignores_leaving_pods:  # the training operator would count it as a failed replica
            pod.wait_gone()
        return times

    def wait_ended(self) -> str:
        """Wait until it ends. Returns `Complete` or `Failed`."""
        ending = self.cluster.wait(f"{self.title} to end", self._ending, "payload", self.describe)
        if ending == "Failed":
            self.cluster.observer.settle()  # its pod's last state and last lines may still be on their way
        return ending

    def wait_rejected(self) -> None:
        """Wait until its operator has rejected it, and its queue has let go of it."""

        def rejected() -> bool:
            return self._kind.is_rejected(self.stored, self.cluster.warnings_about(self.name))

        self.cluster.wait(f"its operator to reject {self.title}", rejected, "admit", self.describe)
        self.admission.wait_given_up()

    def exit_codes(self) -> list[int]:
        """Those of its ranks that have ended."""
        with self.cluster.observer.changed:
            return self._kind.exit_codes(self.stored, self._ranks(), self._helpers())

    def set_suspended(self, suspended: bool) -> None:
        """Suspend or resume it, through its Workload if it is in a queue."""
        if self.queued:  # its queue owns the field, and would set it back
            self.admission.set_active(not suspended)
        else:
            kind = self._kind.kind
            self.cluster.change("PATCH", str(kind), self.name, kind.suspension(suspended))

    def holds_no_pod(self) -> None:
        """See that it has no pod for a while, once its head or launcher has followed its ranks."""

        def pod() -> str | None:
            return next((f"it has {pod.describe()}" for pod in self.cluster.live_pods_of(self.name)), None)

        what = f"the other pods of {self.title} to go"
        self.cluster.wait(what, lambda: all(one.leaving for one in self._helpers()), "evict", self.describe)
        self.cluster.holds(f"{self.title} has no pod", pod)

    def delete_and_wait(self) -> list[str]:
        """Delete it, and wait until all that it made has gone. Returns those of `kinds` that were there
        before.
        """
        cluster, kind = self.cluster, self._kind.kind
        made = {name: cluster.watch(name, f"{OWNER_LABEL}={self.name}") for name in self._kind.makes}

        def there() -> list[str]:
            found: dict[str, object] = {kind.name: cluster.current(kind, self.name)}
            found |= {name: watch.live for name, watch in made.items()}
            found["Pod"] = [pod for pod in cluster.pods_of(self.name) if not pod.gone]
            found |= {self.admission.kind: self.workload} if self.queued else {}
            return [name for name, some in found.items() if some]

        with cluster.observer.changed:
            before = there()
        self.release()
        what = f"the {kind.name} and its dependants to go"
        cluster.wait(what, lambda: not there(), "evict", lambda: f"still there: {', '.join(there())}")
        return before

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
        if not (resumed := self._early_event(pod, "resumed")):
            pod = self.wait_running(replacing)
            resumed = pod.wait_resumed()
        self._found = getattr(resumed, "found", None)
        return pod, resumed.step

    def expect_resume(self, step: int, saved: int) -> None:
        """After `wait_resumed`: fail unless its `step` is `saved`, and say whether the volume or the job is at
        fault.
        """
        what = "The step that it resumed from"
        if step != saved and isinstance(self._found, list):
            fate = (
                "was there, but the job did not load it"
                if saved in self._found
                else "was gone from the volume"
            )
            what = f"The checkpoint of step {saved} {fate}. {what}"
        expect(what, step, saved)

    def expect_weights(self, digest: str, uninterrupted: str) -> None:
        """After `finish`: fail unless its weights are those of a run that never stopped."""
        cause = "The resume did not restore all of the saved state, such as the optimizer's. "
        expect(cause * (digest != uninterrupted) + "The weights' digest", digest, uninterrupted)

    def wait_reclaimed_by(self, preemptor: QueuedJob, pod: Pod) -> int:
        """Wait until the quota's owner runs in the place of `pod`. Returns the step of the newest complete
        checkpoint.
        """
        self.wait_preempted(because="reclaim")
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

    def _require_launchable(self) -> None:
        """An operator may replace a head that crashes for ever, so its job would never fail."""
        for pod in self.cluster.pods_of(self.name):
            for event in pod.events("unlaunchable"):
                raise Inconclusive(
                    f"{event.why} So {self.title} cannot start: {pod.describe()}", code="unusable"
                )

    def _is_rank(self, pod: Pod) -> bool:
        return bool(label(pod.obj, RANK_LABEL))

    def _ranks(self) -> list[Pod]:
        return list(filter(self._is_rank, self.cluster.pods_of(self.name)))

    def _helpers(self) -> list[Pod]:
        return [pod for pod in self.cluster.pods_of(self.name) if not self._is_rank(pod)]

    def _pods_but(self, old: Pod | None) -> list[Pod]:
        """Some operators delete a job's pods as soon as it is complete."""
        pods = super()._pods_but(old)
        if pods or self._ending() != "Complete":
            return pods
        return [pod for pod in reversed(self._ranks()) if pod.started and pod is not old]

    def _ending(self) -> str | None:
        return self._kind.ending(self.stored)

    def _failed(self) -> str | None:
        return f"{self.title} has failed: {self.describe()}" if self._ending() == "Failed" else None

    def _early_event(self, pod: Pod, kind: str) -> Any:
        line = self._ahead_of_kubelet(pod, lambda: self._volume.agent.read(f"{kind}-{pod.uid}"))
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
