"""One pod as the case's watch sees it, with its log, also after it has gone."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, TypeVar

from harness.core.errors import Failure, Inconclusive
from harness.core.secrets import redact
from harness.core.support.nested import dig, mappings
from harness.core.support.text import shortened
from harness.core.target import Target
from harness.core.target.policy import Deadline
from harness.kube.api.logs import LogExcerpt, PodLog
from harness.kube.case.moments import Moment
from harness.kube.case.observer import Observer
from harness.kube.labels import OWNER_LABEL
from harness.kube.objects import Object, condition, label, name_of, say_condition, uid_of

T = TypeVar("T")
_CANNOT_START = ("InvalidImageName", "ErrImageNeverPull", "CreateContainerConfigError")
_CANNOT_PULL = ("ErrImagePull", "ImagePullBackOff")
# The default scheduler's words, then HAMi's.
_NO_ROOM = ("Insufficient", "Too many pods", "NodeUnfitPod", "Exhausted", "ExclusiveDeviceAllocateConflict")
_TAIL_LINES = 8
_LAST_WORDS_BYTES = 2048  # the end of the log that the kubelet copies into the status


def ending_of(status: Object) -> Object | None:
    found: Object | None = dig(status, "state", "terminated") or dig(status, "lastState", "terminated")
    return found


class Pod:
    """One of the case's pods, with its log, which can still be read after it has gone.

    `name` is its name, `obj` the Pod as last seen, and `gone` whether it has been removed. A payload reports
    an event by printing a line `MLCONFORM {"event": "kind", …}`. Each `deadline` is a key under
    `timeouts.cluster`.
    """

    def __init__(self, obj: Object, observer: Observer, target: Target) -> None:
        self.obj = obj
        self.name, self.uid, self.owner = name_of(obj), uid_of(obj), label(obj, OWNER_LABEL)
        self.gone = False
        self.log: PodLog | None = None
        self.withheld: str | None = None  # why no output may show its log
        self.failed_pulls = 0
        self.interrupted = False  # the case itself has evicted it, or stopped its node
        self.started_at: Moment | None = None
        self.stopped_at: Moment | None = None
        self._observer = observer
        self._target = target

    def update(self, obj: Object, *, gone: bool) -> None:
        self.obj, self.gone = obj, gone
        for ending in filter(None, (state.get("terminated") for state in mappings(obj.get("status")))):
            if len(ending.get("message", "").encode()) >= _LAST_WORDS_BYTES:  # it may begin inside a value
                ending["message"] = ending["message"].partition("\n")[2]
        began = dig(self.status, "state", "running", "startedAt") or dig(self.ending, "startedAt")
        if began and self.started and not self.started_at:
            self.started_at = Moment(began)
        # A pod that is removed by force never says when it stopped, only by when it had to.
        ended = dig(self.ending, "finishedAt") or (gone and obj["metadata"].get("deletionTimestamp"))
        if ended and not self.stopped_at:
            self.stopped_at = Moment(ended)

    @property
    def gates(self) -> list[str]:
        return [gate["name"] for gate in dig(self.obj, "spec", "schedulingGates", default=[])]

    @property
    def node(self) -> str:
        """The name of its node. Empty until it is scheduled."""
        return str(dig(self.obj, "spec", "nodeName", default=""))

    @property
    def node_selector(self) -> dict[str, str]:
        """Its `spec.nodeSelector`, with what its queue added."""
        return dict(dig(self.obj, "spec", "nodeSelector", default={}))

    @property
    def container(self) -> str:
        """The name of the payload's container, whatever sidecars admission has added."""
        return str(self._container["name"])

    @property
    def _container(self) -> Object:
        containers: list[Object] = self.obj["spec"]["containers"]
        for container in containers:
            if container["name"] == "node" or any(
                m["name"] in ("payload", "mlconform") for m in container.get("volumeMounts", [])
            ):
                return container
        return containers[0]

    @property
    def status(self) -> Object:
        """The `containerStatuses` entry of the payload's container."""
        statuses = dig(self.obj, "status", "containerStatuses", default=[])
        return next((status for status in statuses if status["name"] == self.container), {})

    @property
    def ending(self) -> Object | None:
        """The `terminated` state in which its container last ended, with its `exitCode`, if it has."""
        return ending_of(self.status)

    @property
    def started(self) -> bool:
        """Whether that container runs or has run."""
        # A pod that is deleted before it starts also ends as terminated, with no container.
        return bool(dig(self.status, "state", "running") or dig(self.ending, "containerID"))

    @property
    def crashed(self) -> bool:
        """It ended badly of itself, and not by a signal to stop."""
        return dig(self.ending, "exitCode", default=0) not in (0, 137, 143)

    @property
    def refused_by_runtime(self) -> bool:
        return dig(self.ending, "reason") in ("StartError", "ContainerCannotRun")

    @property
    def leaving(self) -> bool:
        """Whether it is being deleted, or has gone."""
        return self.gone or "deletionTimestamp" in self.obj["metadata"]

    @property
    def lacks_room(self) -> bool:
        message = dig(condition(self.obj, "PodScheduled", "False"), "message", default="")
        return any(sign in message for sign in _NO_ROOM)

    def mount_at(self, path: str) -> Object:
        """The `volumeMounts` entry of the payload's container for this path. The case fails if there is none."""
        mounts: list[Object] = self._container.get("volumeMounts", [])
        if mount := next((mount for mount in mounts if mount["mountPath"] == path), None):
            return mount
        raise Failure(f"Pod {self.name} mounts nothing at {path}", expected="a mount", observed="none")

    def displacement(self) -> Inconclusive | None:
        # If something other than its queue or the case took the pod away, the error that this makes.
        reason = dig(self.obj, "status", "reason", default="")
        if self.interrupted:
            return None
        if disruption := condition(self.obj, "DisruptionTarget"):
            words = say_condition(disruption)
        elif reason in ("Evicted", "NodeLost", "UnexpectedAdmissionError") or reason.startswith("OutOf"):
            words = f"{reason}: {dig(self.obj, 'status', 'message')}"
        else:
            return None
        message = f"Pod {self.name} was displaced by other work or lost its node: {words}"
        return Inconclusive(message, code="displaced")

    def check(self) -> None:
        # Raises if the pod was displaced, or can never run.
        if displaced := self.displacement():
            raise displaced
        assert self._target.cluster
        tries = self._target.cluster.pull_attempts
        final = _CANNOT_START + (_CANNOT_PULL if max(1, self.failed_pulls) >= tries else ())
        for key in () if self.leaving else ("initContainerStatuses", "containerStatuses"):
            for status in dig(self.obj, "status", key, default=[]):
                waiting = dig(status, "state", "waiting", default={})
                # The kubelet gives this when its own cache is slow, and then tries again.
                if waiting.get("reason") in final and "failed to sync" not in waiting.get("message", ""):
                    raise self.cannot_start(f"{waiting['reason']}: {waiting.get('message', '')}")

    def cannot_start(self, words: str) -> Failure:
        return Failure(f"Pod {self.name} cannot start: {words}", expected="it starts", observed=words)

    def describe(self) -> str:
        """Its state and the end of its log, masked, for a failure's message."""
        clauses = [f"pod {self.name} is {'gone' if self.gone else dig(self.obj, 'status', 'phase')}"]
        if self.ending and (self.crashed or not self.gone):
            runs_again = dig(self.status, "state", "running")
            clauses = [f"pod {self.name} {'was restarted' if runs_again else 'has ended'}"]  # its phase lags
        if self.gates:
            clauses.append(f"the scheduling gate {', '.join(self.gates)} holds it")
        elif unscheduled := condition(self.obj, "PodScheduled", "False"):
            clauses.append(say_condition(unscheduled))
        if waiting := dig(self.status, "state", "waiting"):
            clauses.append(f"{waiting.get('reason')} {waiting.get('message', '')}".strip())
        if self.ending:
            clauses.append(f"it exited with {self.ending['exitCode']} ({self.ending.get('reason')})")
        if lines := self.shown_log().splitlines()[-_TAIL_LINES:]:
            clauses.append("its log ends:\n" + "\n".join(shortened(line, 300) for line in lines))
        return "; ".join(clauses)

    def shown_log(self) -> str:
        # Already masked, so that no cut can halve a value.
        return self.withheld or redact(self.text())

    def text(self) -> str:
        """Its log, not masked. Of a long one only the start and the end are kept."""
        # A pod that crashed and went before its log could be read has the end of that in its status.
        read = self.log.excerpt.text() if self.log else ""
        last_words = dig(self.ending, "message", default="")
        return read if last_words.strip()[-200:] in read else f"{read}{last_words}"

    def events(self, kind: str) -> list[SimpleNamespace]:
        """The events of this kind that it has printed so far, with their fields as attributes."""
        last_words = LogExcerpt()
        last_words.add(dig(self.ending, "message", default="").encode())
        logged = self.log.excerpt.events if self.log else []
        printed = [*logged, *(event for event in last_words.events if event not in logged)]
        return [SimpleNamespace(**event) for event in printed if event.get("event") == kind]

    def wait_event(self, kind: str, what: str, deadline: str = "payload") -> Any:
        """The first event of this kind, with its fields as attributes. `what` completes "Waited 30 s for …"."""
        return self.wait_in_log(what, lambda: next(iter(self.events(kind)), None), deadline)

    def wait_in_log(self, what: str, check: Callable[[], T | None], deadline: str = "payload") -> T:
        """The first true value of `check`, which reads `text` or `events`. The case fails at once if the log
        ends first.
        """

        def ended() -> str | None:
            return self.describe() if (self.log.ended if self.log else self.gone) else None

        try:
            return self._observer.wait(what, check, self._deadline(deadline), self.describe, ended)
        except Failure as failure:
            if not self.log:
                raise
            self.log.catch_up()
            with self._observer.changed:
                if found := check():
                    return found
            if self.log.gap:
                message = f"Could not tell from the log of pod {self.name}: {self.log.gap}. {failure}"
                raise Inconclusive(message, code="watch_gap") from None
            raise

    def wait_resumed(self) -> Any:
        """The event in which a training payload says from which `step` it starts."""
        return self.wait_event("resumed", "the payload to say where it starts")

    def wait_stopped(self, or_until: Callable[[], object] = lambda: False) -> Any:
        """The event that a payload prints on SIGTERM, with its `signal` and `step`, once the pod has gone or
        `or_until` holds.
        """
        self.wait_gone(or_until)
        return self.wait_event("stopped", "the payload to report SIGTERM", "evict")

    def wait_gone(self, or_until: Callable[[], object] = lambda: False) -> None:
        """Wait until it has been removed, or until `or_until` holds."""
        what = f"pod {self.name} to go"
        self._observer.wait(what, lambda: self.gone or or_until(), self._deadline("evict"), self.describe)

    def poll(
        self,
        what: str,
        read: Callable[[], T],
        until: Callable[[T], object],
        describe: Callable[[T], str],
        deadline: str = "payload",
    ) -> T:
        """Call `read`, for something that the pod writes elsewhere, until `until` accepts the value.

        `describe` tells of the last value in a failure. The case fails at once if the pod ends by itself.
        """

        def ended(_: object) -> str | None:
            self.check()
            return self.describe() if self.ending and not self.leaving else None

        def last_seen(seen: T) -> str:
            return f"{describe(seen)}; {self.describe()}"

        limit = self._deadline(deadline)
        return self._observer.poll(
            what, read, until, limit, terminal=ended, describe=last_seen, longest_pause=1
        )

    def _deadline(self, key: str) -> Deadline:
        return self._target.deadline(f"cluster.{key}")
