"""The user's own job, judged by the checkpoints that it writes and the states that each rank logs."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from harness.core.errors import Failure, Inconclusive
from harness.core.support.nested import dig
from harness.core.timeline import not_checked
from harness.kube.case.placeholder import observation
from harness.kube.objects import Object
from harness.kube.operators.trainer.keys import OwnRuntime
from harness.kube.own.checkpoints import OwnCheckpoints
from harness.kube.own.resumes import crash_in_words, require_steps_follow, what_it_loaded
from harness.kube.own.states import by_step, require_same_state
from harness.kube.own.volumes import KEY, Volumes
from harness.kube.pods.cluster import Cluster
from harness.kube.pods.pod import Pod, ending_of
from harness.kube.pods.queued_job import QueuedJob
from harness.kube.pods.volume import SharedVolume
from harness.kube.recovery.attempts import Attempt
from harness.kube.recovery.interruptions import Interruption
from harness.kube.recovery.job import RecoveringJob
from harness.kube.recovery.outage import Outage, TimeLost
from harness.kube.recovery.signals import NoSignals, Signals
from harness.kube.training.kind import JobKind

_READ_ONLY = "read-only file system"
_STATES_COMPARED = 3  # after each resume. They count most, since training forgets its start
_SAVES_TRACED = 5
_KUBELET_SECONDS = 10  # at most, for a script in which the signal to stop does not show
_IN_A_SAVE, _NEW_DIGIT = "A stop in the middle of a save", "A step number that gains a digit"


class OwnJob(RecoveringJob):
    """A copy of the user's own job. It has the attributes of a `TrainingJob`."""

    def __init__(
        self,
        cluster: Cluster,
        obj: Object,
        kind: JobKind,
        volume: SharedVolume,
        own: OwnRuntime,
        volumes: Volumes,
    ) -> None:
        super().__init__(cluster, obj, kind, volume)
        self._own, self._volumes = own, volumes
        self._saves = OwnCheckpoints(volume, self.title, own, self._log)
        self._past: set[Attempt] = set()  # those from before the last interruption
        self._frozen: tuple[Pod, Signals] | None = None
        self._torn: str | None = None  # the file that it was writing then
        self._resumed: list[dict[str, dict[int, str]]] = []  # for each resume, each member's first states
        self._restarts_itself = self._awaits_digit = False
        cluster.observer.guards.append(self._check_pods)

    def wait_training(self) -> None:
        """Wait until every rank runs. Initializers may download for as long as a pod may take to start."""
        cluster = self.cluster
        with self._blaming_volumes():
            self.wait_admitted()
            there = partial(cluster.live_pods_of, self.name)
            cluster.wait(f"{self.title} to get its pods", there, "pod_created", self.describe, self._failed)
            cluster.wait(
                "the jobs before the trainer's to end", self.pods, "start", self.describe, self._failed
            )
            QueuedJob.wait_all_running(self, self.size)

    @observation
    def wait_saved_twice(self) -> None:
        """Wait for two checkpoints. Only then does a start from nothing write one that is older than the newest."""
        self._wait_save(after=self._wait_save(after=-1))
        if self._own.state_pattern:
            self._wait_state(after=-1)
            self._catch_up()
        self._list_ranks_left_out()

    @observation
    def freeze_in_a_save(self) -> None:
        """Freeze a rank as it opens the file that would complete a checkpoint. `wait_stopped` then kills it.
        Where that cannot be done, the report lists it as not checked.
        """
        pods, why = self._wait_ranks(), "No rank was seen to write a checkpoint's last file."
        for pod in dict.fromkeys([pods[0], pods[-1]]):
            try:
                signals = Signals(self.cluster, pod)
            except NoSignals as error:
                why = str(error)
                continue
            trace = partial(
                signals.call, "freeze_in_save", self._own.checkpoint_dir, self._own.checkpoint_pattern
            )
            for _ in range(_SAVES_TRACED):
                self._wait_save(after=max(self._saves.steps(), default=-1), or_until=trace)
                if trace():
                    break
            if file := trace().get("file"):
                self._frozen, self._torn = (pod, signals), file
                return
            why = f"Its node's kernel cannot stop it at a write: {trace()['error']}." if trace() else why
            signals.call("thaw")
        not_checked(_IN_A_SAVE, why)

    @observation
    def freeze_after_a_new_digit(self) -> None:
        """Likewise, right after its first checkpoint whose step has one more digit, if a resume has yet to meet
        that. It trains for `cluster.own_runtime.patience` at most.
        """
        pod, signals = self._wait_ranks()[0], None
        try:
            signals = Signals(self.cluster, pod)
        except NoSignals as error:
            not_checked("A kill with no warning", str(error))
        saves, newest = self._saves, max(self._saves.steps(), default=0)
        if saves.are_numbered and not (saves.met_new_digit or saves.spans_new_digit(newest)):
            self._awaits_digit = self._train_to(10 ** len(str(newest)), newest)
        if signals:
            signals.call("freeze")
            self._frozen = pod, signals

    def _train_to(self, goal: int, first: int) -> bool:
        """Whether it has saved that step or a later one. It gives up once its pace shows that to take too long."""
        began, newest, patience = time.monotonic(), first, self._own.patience
        while (newest := self._wait_save(after=newest)) < goal:
            spent = time.monotonic() - began
            if spent > patience / 20 and (takes := spent * (goal - first) / (newest - first)) > patience:
                remedy = f"Set cluster.own_runtime.patience to {takes * 1.5:.0f}s."
                not_checked(_NEW_DIGIT, f"It would take {takes:.0f} s to reach step {goal}. {remedy}")
                return False
        return True

    @observation
    def wait_stopped(self) -> int:
        """After a preemptor has been submitted: wait until every rank has gone. Returns the step of the newest
        complete checkpoint.
        """
        pods = [pod for pod in self.cluster.pods_of(self.name) if not pod.ending or self._is_rank(pod)]
        stop = Interruption("preemption", self._ranks_seen.ranks[0].attempts[-1].pod, time.monotonic())
        if self._frozen:
            (pod, signals), self._frozen = self._frozen, None
            self.cluster.wait(f"{self.title} to be preempted", lambda: pod.leaving, "evict", self.describe)
            with suppress(Inconclusive):  # the kubelet may have been quicker
                # Until the kubelet acts on the deletion, it would restart a killed container.
                signals.call("kill", _KUBELET_SECONDS)
        self.wait_preempted(because="reclaim")
        for pod in pods:
            pod.wait_gone(or_until=partial(_has_ended_for_good, pod))
        self.cluster.wait(
            "its ranks to stop", lambda: not self._ranks_seen.running_pods(), "evict", self.describe
        )
        saved = self._left_after(stop)
        if self._awaits_digit and not self._saves.met_new_digit:
            not_checked(
                _NEW_DIGIT, "It had pruned its shorter steps before it could be stopped. Keep more of them."
            )
        return saved

    @observation
    def wait_next_checkpoint(self) -> int:
        """Once the preemptor is released: the step of its first new checkpoint. The case fails unless every
        rank has gone on from the newest one that it left.
        """
        self.wait_training()
        outage = self._last_outage()
        following = self._wait_gone_on(outage)
        self._draw(outage, self._saves.left[-1])
        self._torn = None
        return following

    @observation
    def wait_further(self) -> None:
        """Wait for one more checkpoint, since the first could have been an old pod's last, seen late."""
        self._wait_save(after=max(self._saves.steps(), default=-1))

    @observation
    def wait_recovered(self, interruption: Interruption) -> TimeLost:
        """Wait until its own restart settings have brought it back, and judge it as `wait_next_checkpoint`
        does. Records the time lost, as in `time_to_resume_after_kill`.
        """
        self._restarts_itself = True
        saved, outage = self._left_after(interruption), self._last_outage()
        with self._blaming_volumes():
            self.wait_noticed(interruption)
            self._wait_back(outage)
        self._wait_gone_on(outage)
        self.wait_further()
        lost = self._measured(outage, saved, f"_after_{interruption.how}")
        if lost.resumed is None:
            not_checked("The time to resume", "Set cluster.own_runtime.state_pattern, which shows each step.")
        return lost

    @observation
    def resumed_from(self) -> int:
        """The step from which its log says that it resumed, or else that of the checkpoint."""
        return self._claimed_step() or self._saves.left[-1]

    @observation
    def require_states_of(self, fresh: "OwnJob") -> int:
        """Fail unless each rank's first states after each resume are those of `fresh`, which runs with no
        interruption. Returns the first step compared.
        """
        goal = max(step for each in self._resumed for states in each.values() for step in states)
        reached, first = -1, next(iter(self._outages.values()))
        while reached <= goal:  # the deadline is for each new line, since the run may be long
            reached = fresh._wait_state(after=reached, among=[member.name for member in first.logging])
        references = {member.name: by_step(member.samples()) for member in fresh._ranks_seen.members}
        before = {member.name: by_step(first.before(member)) for member in first.logging}
        return min(
            require_same_state(
                before.get(name, {}),
                states,
                references[name],
                self._own.state_tolerance,
                f"{name} of the resumed run",
            )
            for each in self._resumed
            for name, states in each.items()
        )

    def _last_outage(self) -> Outage:
        return list(self._outages.values())[-1]

    def _left_after(self, interruption: Interruption) -> int:
        self._outage(interruption)
        saved = self._saves.leave(self._torn)
        self._past = {
            one
            for member in self._ranks_seen.members
            for one in member.attempts
            if one.began <= interruption.at
        }
        return saved

    def _attempts(self) -> list[Attempt]:
        """Since the last interruption, with those that have lived through it."""
        every = (one for member in self._ranks_seen.members for one in member.attempts)
        return [one for one in every if one not in self._past or not one.over_at]

    def _catch_up(self) -> None:
        for log in filter(None, (attempt.log for attempt in self._attempts())):
            log.catch_up()

    def _log(self) -> str:
        return "\n".join(attempt.text().rpartition("\n")[0] for attempt in self._attempts())

    def _claimed_step(self) -> int | None:
        logs = (one.text() for one in self._attempts() if one not in self._past)
        found = filter(None, (re.search(self._own.resumed_pattern, log) for log in logs))
        return min((int(one[1]) for one in found if (one[1] or "").isdecimal()), default=None)

    def _wait_gone_on(self, outage: Outage) -> int:
        saved = self._saves.left[-1]

        def logged() -> bool:
            if not outage.behind() or self._dead():  # all the ranks' steps tell more of the cause than one's
                require_steps_follow(outage, self._saves, self._torn)
            return all(any(one.step > saved for one in outage.since(member)) for member in outage.logging)

        with self._blaming_volumes():
            what = f"each rank to log a step after {saved}"
            self.cluster.wait(what, logged, self._patience_key, self._last_words, self._dead)
        self._wait_save(after=-1, is_judged=False)
        self._catch_up()
        with self.cluster.observer.changed:
            require_steps_follow(outage, self._saves, self._torn)
            claimed, firsts = self._claimed_step(), outage.first_steps().values()
            since = {member.name: by_step(outage.since(member)) for member in outage.logging}
        self._resumed.append({name: _first_after(saved, states) for name, states in since.items()})
        # A script may save once more at the step that it restored.
        again = claimed == saved or min(firsts, default=saved) > saved
        if again:
            self._wait_save(after=saved, is_judged=False, or_until=lambda: min(self._saves.steps()) < saved)
        following = min(step for step in self._saves.steps() if not (again and step == saved))
        if following <= saved or (claimed is not None and claimed < saved):
            said = "" if claimed is None else f" Its log says that it resumed from step {claimed}."
            cause = what_it_loaded(following if claimed is None else claimed + 1, self._saves, self._torn)
            raise Failure(
                f"It left a checkpoint of step {saved}, and the new pod's first one is of step {following}.{said} "
                f"{cause}\n{self._last_words()}",
                expected=f"training goes on from step {saved}",
                observed=f"a checkpoint of step {following}",
            )
        return following

    @property
    def _patience_key(self) -> str:
        return "recover" if self._restarts_itself else "payload"

    def _wait_save(self, after: int, *, is_judged: bool = True, or_until: Callable[[], object] = bool) -> int:
        """The newest step, once there is one after this. One from before the last resume fails the case."""
        own, left = self._own, self._saves.left[-1] if self._saves.left and is_judged else -1

        def ended(_: object) -> str | None:
            self.cluster.observer.check()
            if not self._dead():
                return None
            self.cluster.observer.settle()  # its last lines may still be on their way
            return self._dead()

        with self._blaming_volumes():
            steps = self.cluster.observer.poll(
                f"a checkpoint{f' after step {after}' * (after != -1)} in {own.checkpoint_dir} that matches "
                f"{own.checkpoint_pattern}",
                self._saves.steps,
                lambda steps: any(step > after or step < left for step in steps) or or_until(),
                self.cluster.deadline(self._patience_key),
                terminal=ended,
                describe=lambda steps: (
                    f"checkpoints of steps {sorted(set(steps))[-5:]}; {self._last_words()}"
                ),
                longest_pause=0.2,
            )
        if min(steps, default=left) < left:
            message = f"After step {left} it wrote a checkpoint of step {min(steps)}."
            raise Failure(message, expected=f"a step after {left}", observed=min(steps))
        return max(steps, default=after)

    def _wait_state(self, after: int, among: list[str] | None = None) -> int:
        """The step that the slowest of these members has reached, or else any one, once that is after this."""

        def reached() -> list[int] | None:
            lasts = {
                one.name: one.attempts[-1].samples[-1:] for one in self._ranks_seen.members if one.attempts
            }
            steps = {name: last[0].step for name, last in lasts.items() if last}
            step = min(steps.get(name, -1) for name in among) if among else max(steps.values(), default=-1)
            return [step] if step > after else None

        what = f"a log line{f' after step {after}' * (after != -1)} that matches {self._own.state_pattern}"
        try:
            return self.cluster.wait(what, reached, "payload", self._last_words, self._dead)[0]
        except Failure as failure:
            if any(member.samples() for member in self._ranks_seen.members):
                raise
            message = f"cluster.own_runtime.state_pattern finds no step and state. {failure}"
            raise Inconclusive(message, code="bad_input") from None

    def _list_ranks_left_out(self) -> None:
        ranks = self._ranks_seen.ranks
        if (nodes := len({rank.attempts[-1].pod.node for rank in ranks if rank.attempts})) < self.size:
            not_checked("A node for each rank", f"Its {self.size} ranks found room on only {nodes}.")
        silent = [rank.name for rank in ranks if not rank.samples()]
        if not self._own.state_pattern:
            why = "Set cluster.own_runtime.state_pattern to compare them with an uninterrupted run's."
            not_checked("The weights", why)
        if silent and self.size > 1:
            why = "Have each rank log, in its own pod, lines that match cluster.own_runtime.state_pattern."
            not_checked(f"The step from which {' and '.join(silent[:3])} resumed", why)

    def _dead(self) -> str | None:
        """One crash may be a rank that came before its peer. In C85 the job's own settings decide."""
        attempts = [one for one in self._attempts() if one not in self._past]
        crashes = {
            one.name: [each for each in one.attempts if each.crashed and each in attempts]
            for one in self._ranks_seen.members
        }
        name, crashed = max(crashes.items(), key=lambda pair: len(pair[1]), default=("", []))
        if self._ending() == "Complete" and self._saves.seen:
            message = f"Your job ended after step {max(self._saves.seen)}, too soon for the case. Let it train longer."
            raise Inconclusive(message, code="bad_input")
        if not (self._ending() or (len(crashed) > 1 and not self._restarts_itself)):
            return None
        if not crashed:
            return f"{self.title} has ended: {self.describe()}"
        return crash_in_words(name, crashed[0], self._torn)

    def _last_words(self) -> str:
        newest = [member.attempts[-1] for member in self._ranks_seen.ranks if member.attempts][:2]
        tails = (f"the log of pod {one.pod.name} ends:\n" + "\n".join(one.tail()) for one in newest)
        return "\n".join([self._ranks_seen.describe() or self.describe(), *tails])

    @contextmanager
    def _blaming_volumes(self) -> Iterator[None]:
        """The script may have failed for a read-only volume. Where its log says so, that is no verdict."""
        try:
            yield
        except Failure as failure:
            pods = [pod for pod in self.cluster.pods_of(self.name) if pod.node]
            if not (pods and (names := ", ".join(sorted(self._volumes.made_read_only)))):
                raise
            case = self.cluster.case.spec.id
            advice = f"{case} mounts {names} read-only. Name each that your script must write to in {KEY}."
            lines = (line for pod in pods for line in pod.text().splitlines())
            if any(_READ_ONLY in line.lower() and self._own.checkpoint_dir not in line for line in lines):
                raise Inconclusive(
                    f"Your script could not write: {advice}\n{failure}", code="bad_input"
                ) from None
            failure.args = (f"{failure}\n{advice}",)
            raise

    def _check_pods(self) -> None:
        for pod in self.cluster.live_pods_of(self.name):
            if words := self._volumes.unguarded(pod.obj):
                message = f"{words}, so {self.cluster.case.spec.id} stopped it. If your script may, name that in {KEY}."
                raise Inconclusive(message, code="site_rule")
        for pod in self.cluster.pods_of(self.name) if self._failed() else []:
            for status in [] if pod.started else dig(pod.obj, "status", "initContainerStatuses", default=[]):
                if code := dig(ending_of(status), "exitCode"):
                    raise pod.cannot_start(f"its init container {status['name']} exited with {code}")


def _has_ended_for_good(pod: Pod) -> bool:
    return not pod.leaving and dig(pod.obj, "status", "phase") in ("Failed", "Succeeded")


def _first_after(saved: int, states: dict[int, str]) -> dict[int, str]:
    return dict([item for item in states.items() if item[0] > saved][:_STATES_COMPARED])
