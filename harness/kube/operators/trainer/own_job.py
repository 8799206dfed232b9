"""A TrainJob of the user's own script, judged by the checkpoints that it writes and the states that it logs."""

import math
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial, wraps
from typing import Concatenate, ParamSpec, TypeVar

from harness.core.errors import Failure, Inconclusive
from harness.core.support.nested import dig
from harness.kube.case.placeholder import observation
from harness.kube.objects import Object, label
from harness.kube.operators.trainer.job_kind import TrainJobKind
from harness.kube.operators.trainer.keys import OwnRuntime, TrainerKeys
from harness.kube.operators.trainer.own_volumes import KEY, Volumes
from harness.kube.operators.trainer.train_job import TrainJob
from harness.kube.pods.cluster import Cluster
from harness.kube.pods.pod import Pod, ending_of
from harness.kube.pods.volume import SharedVolume

_JOB_LABEL = "jobset.sigs.k8s.io/replicatedjob-name"
_STEP_IN_LINE = re.compile(r"(?i)step\W{1,4}(\d+)")
_READ_ONLY = "read-only file system"
STATES_COMPARED = 3

P = ParamSpec("P")
T = TypeVar("T")


def states_in(log: str, pattern: str) -> dict[int, str]:
    """The state by step. With one group, the step is the one that its line names."""
    states: dict[int, str] = {}
    for line in log[: log.rfind("\n") + 1].splitlines():
        if found := re.search(pattern, line):
            groups = [group or "" for group in found.groups()]
            if len(groups) == 1:
                groups[:0] = _STEP_IN_LINE.findall(line)[:1] or [""]
            step, state = groups[::-1] if found.re.groupindex.get("step") == 2 else groups[:2]
            if step.isdecimal():
                states.setdefault(int(step), state)
    return states


def agree(one: str, other: str, tolerance: float) -> bool:
    with suppress(ValueError):
        if tolerance > 0 and math.isfinite(float(one)):  # a digest can read as a number, and then as infinity
            return math.isclose(float(one), float(other), rel_tol=tolerance)
    return one == other


def _naming_read_only_volumes(
    wait: Callable[Concatenate["OwnJob", P], T],
) -> Callable[Concatenate["OwnJob", P], T]:
    """The script may have failed for a volume that C21 made read-only. Where its log says so, that is no verdict."""

    @wraps(wait)
    def explained(job: "OwnJob", /, *args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return wait(job, *args, **kwargs)
        except Failure as failure:
            pods = [pod for pod in job.cluster.pods_of(job.name) if pod.node]
            if not (pods and (names := ", ".join(sorted(job.volumes.made_read_only)))):
                raise
            advice = f"C21 mounts {names} read-only. Name each that your script must write to in {KEY}."
            lines = (line for pod in pods for line in pod.text().splitlines())
            if any(_READ_ONLY in line.lower() and job.own.checkpoint_dir not in line for line in lines):
                message = f"Your script could not write: {advice}\n{failure}"
                raise Inconclusive(message, code="bad_input") from None
            failure.args = (f"{failure}\n{advice}",)
            raise

    return explained


class OwnJob(TrainJob):
    """A TrainJob of the user's own script. It has the attributes of a `QueuedJob`."""

    def __init__(
        self,
        cluster: Cluster,
        obj: Object,
        volume: SharedVolume,
        folder: str,
        trainer_job: str,
        volumes: Volumes,
    ) -> None:
        own_runtime = cluster.settings.of(TrainerKeys).own_runtime
        assert own_runtime
        self.own: OwnRuntime = own_runtime
        self._folder, self._trainer_job = folder, trainer_job
        self._earlier: set[tuple[str, int | None, str]] = set()
        self.volumes = volumes
        super().__init__(cluster, obj, TrainJobKind(), volume)
        cluster.observer.guards.append(self._check_pods)

    def _is_rank(self, pod: Pod) -> bool:
        """The trainer's pods alone: an initializer's or an MPI worker's say nothing of training."""
        return label(pod.obj, _JOB_LABEL) == self._trainer_job

    @_naming_read_only_volumes
    def wait_training(self, replacing: Pod | None = None) -> Pod:
        """Its trainer's pod, running. Initializers may download for as long as a pod may take to start."""
        cluster = self.cluster

        def there() -> list[Pod]:
            return [pod for pod in cluster.live_pods_of(self.name) if pod is not replacing]

        def trainer() -> list[Pod]:
            for pod in there():
                pod.check()
            return self._pods_but(replacing)

        self.wait_admitted()
        cluster.wait(f"{self.title} to get its pods", there, "pod_created", self.describe, self._failed)
        cluster.wait("the jobs before the trainer's to end", trainer, "start", self.describe, self._failed)
        return self.wait_running(replacing)

    @_naming_read_only_volumes
    def wait_saved_twice(self, pod: Pod) -> None:
        """Wait for two checkpoints. Only then does a start from nothing write one that is older than the newest."""
        self._wait_save(pod, after=self._wait_save(pod, after=-1))

    @observation
    def left_at(self, pod: Pod) -> int:
        """The step of the newest checkpoint of a pod that has gone. Only what is written later counts from now."""
        saves = self._saves(pod)
        self._earlier |= self._writes()
        return max(saves, default=0)

    @observation
    def claimed_step(self, pod: Pod) -> int | None:
        """The step from which the pod's log says that it resumed, if it says so."""
        found = re.search(self.own.resumed_pattern, pod.text())
        return int(found[1]) if found and (found[1] or "").isdecimal() else None

    @_naming_read_only_volumes
    @observation
    def wait_next_checkpoint(self, pod: Pod, after: int) -> int:
        """The step of the first checkpoint that a new pod writes. The case fails unless that follows `after`."""
        self._wait_save(pod, after=-1)
        if pod.log:
            pod.log.catch_up()
        claimed = self.claimed_step(pod)
        # A script may save once more at the step that it restored.
        again = claimed == after
        if again:
            self._wait_save(pod, after=after, or_before=after)
        first = min(step for step in self._saves(pod) if not (again and step == after))
        if first <= after or (claimed is not None and claimed < after):
            said = "" if claimed is None else f" Its log says that it resumed from step {claimed}."
            raise Failure(
                f"It left a checkpoint of step {after}, and the new pod's first one is of step "
                f"{first}.{said} {pod.describe()}",
                expected=f"training goes on from step {after}",
                observed=f"a checkpoint of step {first}",
            )
        return first

    @_naming_read_only_volumes
    @observation
    def wait_further(self, pod: Pod, left: int, first: int) -> int:
        """The step of one more checkpoint, since `first` could have been the old pod's last, seen late. The
        case fails if it is before `left`.
        """
        if (step := self._wait_save(pod, after=first, or_before=left)) < left:
            message = f"After step {first} it wrote a checkpoint of step {step}."
            raise Failure(message, expected=f"a step after {first}", observed=step)
        return step

    @observation
    def states(self, pod: Pod) -> dict[int, str]:
        """The losses or digests in the pod's log so far, by step."""
        return states_in(pod.text(), self.own.state_pattern or "")

    @observation
    def wait_states(self, pod: Pod, after: int) -> dict[int, str]:
        """The first few states that it logs after a step. They count most, since training forgets its start."""
        what = f"a log line after step {after} that matches {self.own.state_pattern}"
        try:
            pod.wait_in_log(what, lambda: max(self.states(pod), default=after) > after)
        except Failure as failure:
            if self.states(pod):
                raise
            message = f"cluster.own_runtime.state_pattern finds no step and state. {failure}"
            raise Inconclusive(message, code="bad_input") from None
        return dict(sorted(item for item in self.states(pod).items() if item[0] > after)[:STATES_COMPARED])

    @observation
    def wait_state_of(self, pod: Pod, step: int) -> dict[int, str]:
        """All states that it logs up to a step. The deadline is for each new line, since the run may be long."""
        reached = -1
        while reached < step:
            self.wait_states(pod, reached)
            reached = max(self.states(pod))
        return self.states(pod)

    def _check_pods(self) -> None:
        for pod in super().pods():
            if words := self.volumes.unguarded(pod.obj):
                message = f"{words}, so C21 stopped it. If your script may, name that in {KEY}."
                raise Inconclusive(message, code="site_rule")
        for pod in self.cluster.pods_of(self.name) if self._failed() else []:
            for status in [] if pod.started else dig(pod.obj, "status", "initContainerStatuses", default=[]):
                if code := dig(ending_of(status), "exitCode"):
                    raise pod.cannot_start(f"its init container {status['name']} exited with {code}")

    def _writes(self) -> set[tuple[str, int | None, str]]:
        own = self.own
        found = self._volume.agent.call("writes", self._folder, own.checkpoint_pattern, own.step_pattern)
        return {(file, step, stamp) for file, step, stamp in found} - self._earlier

    def _saves(self, pod: Pod) -> list[int]:
        if not (writes := self._writes()):
            return []
        if self.own.saved_pattern:
            found = re.finditer(self.own.saved_pattern, pod.text().rpartition("\n")[0])
            return [int(one[1]) for one in found if (one[1] or "").isdecimal()]
        steps = [step for _, step, _ in writes if step is not None]
        if len(writes) > 2 and not steps:
            raise Inconclusive(
                f"No step can be read from {min(writes)[0]}. Put a group around the step in "
                "cluster.own_runtime.checkpoint_pattern, or set step_pattern or saved_pattern.",
                code="bad_input",
            )
        return steps

    def _wait_save(self, pod: Pod, after: int, or_before: int = -1) -> int:
        def wanted(steps: list[int]) -> list[int]:
            return [step for step in steps if step > after or step < or_before]

        def ended(_: object) -> str | None:
            pod.check()
            if not (pod.crashed or (pod.ending and not pod.leaving)):
                return None
            self.cluster.observer.settle()  # its last lines may still be on their way
            return pod.describe()

        later = f" after step {after}" if after != -1 else ""
        steps = self.cluster.observer.poll(
            f"a checkpoint{later} in {self.own.checkpoint_dir} that matches {self.own.checkpoint_pattern}",
            partial(self._saves, pod),
            wanted,
            self.cluster.deadline("payload"),
            terminal=ended,
            describe=lambda steps: f"checkpoints of steps {sorted(set(steps))[-5:]}; {pod.describe()}",
            longest_pause=1,
        )
        return min(wanted(steps), default=0)


@observation
def require_same_state(
    before: Mapping[int, str], resumed: Mapping[int, str], reference: Mapping[int, str], tolerance: float
) -> int:
    """Returns the step compared. `before`, up to the preemption, shows whether two runs agree at all."""

    def differing(states: Mapping[int, str]) -> list[int]:
        common = sorted(states.keys() & reference.keys())
        return [step for step in common if not agree(states[step], reference[step], tolerance)]

    if steps := differing(before):
        raise Inconclusive(
            f"Two runs differ with no preemption: at step {steps[0]} one logs {before[steps[0]]} and the other "
            f"{reference[steps[0]]}. Seed the script, or raise cluster.own_runtime.state_tolerance.",
            code="bad_input",
        )
    if steps := differing(resumed):
        ours, theirs = resumed[steps[0]], reference[steps[0]]
        message = (
            f"At step {steps[0]} the resumed run logs {ours}, and an uninterrupted one {theirs}: its state "
            "was not all restored"
        )
        raise Failure(message, expected=theirs, observed=ours)
    if not (common := resumed.keys() & reference.keys()):
        message = f"The uninterrupted run logs no state for steps {sorted(resumed)}. Log it at fixed steps."
        raise Inconclusive(message, code="bad_input")
    return min(common)
