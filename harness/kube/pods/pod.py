"""One pod as the case's watch sees it, with its log, also after it has gone."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from harness.core.errors import Failure, Inconclusive
from harness.core.secrets import redact
from harness.core.support.nested import dig, mappings
from harness.core.target import Target
from harness.kube.api.logs import LogExcerpt, PodLog
from harness.kube.case.moments import Moment
from harness.kube.case.observer import Observer
from harness.kube.labels import OWNER_LABEL
from harness.kube.objects import Object, condition, label, name_of, say_condition, uid_of

_CANNOT_START = ("InvalidImageName", "ErrImageNeverPull", "CreateContainerConfigError")
_CANNOT_PULL = ("ErrImagePull", "ImagePullBackOff")
# The default scheduler's words, then HAMi's.
_NO_ROOM = ("Insufficient", "Too many pods", "NodeUnfitPod", "Exhausted", "ExclusiveDeviceAllocateConflict")
_TAIL_LINES = 8
_LAST_WORDS_BYTES = 2048  # the end of the log that the kubelet copies into the status


class Pod:
    def __init__(self, obj: Object, observer: Observer, target: Target) -> None:
        self.obj = obj
        self.name, self.uid, self.owner = name_of(obj), uid_of(obj), label(obj, OWNER_LABEL)
        self.gone = False
        self.log: PodLog | None = None
        self.withheld: str | None = None  # why no output may show its log
        self.failed_pulls = 0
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
        return str(dig(self.obj, "spec", "nodeName", default=""))

    @property
    def node_selector(self) -> dict[str, str]:
        return dict(dig(self.obj, "spec", "nodeSelector", default={}))

    @property
    def container(self) -> str:
        """The payload's container, whatever sidecars admission has added."""
        containers = self.obj["spec"]["containers"]
        ours = [
            container
            for container in containers
            if container["name"] == "node"
            or any(m["name"] == "payload" for m in container.get("volumeMounts", []))
        ]
        return str((ours or containers)[0]["name"])

    @property
    def status(self) -> Object:
        statuses = dig(self.obj, "status", "containerStatuses", default=[])
        return next((status for status in statuses if status["name"] == self.container), {})

    @property
    def ending(self) -> Object | None:
        """How its container last ended, if it has."""
        found: Object | None = dig(self.status, "state", "terminated") or dig(
            self.status, "lastState", "terminated"
        )
        return found

    @property
    def started(self) -> bool:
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
        return self.gone or "deletionTimestamp" in self.obj["metadata"]

    @property
    def starved(self) -> bool:
        """The scheduler has no room for it now."""
        message = dig(condition(self.obj, "PodScheduled", "False"), "message", default="")
        return any(sign in message for sign in _NO_ROOM)

    def mount_at(self, path: str) -> Object:
        """Of the payload's container."""
        containers = [one for one in self.obj["spec"]["containers"] if one["name"] == self.container]
        mounts: list[Object] = [
            mount for mount in containers[0].get("volumeMounts", []) if mount["mountPath"] == path
        ]
        if not mounts:
            raise Failure(f"Pod {self.name} mounts nothing at {path}", expected="a mount", observed="none")
        return mounts[0]

    def displacement(self) -> Inconclusive | None:
        """If something other than its queue or the case took the pod away, the error that this makes."""
        reason = dig(self.obj, "status", "reason", default="")
        disruption = condition(self.obj, "DisruptionTarget")
        if (
            disruption
            or reason in ("Evicted", "NodeLost", "UnexpectedAdmissionError")
            or reason.startswith("OutOf")
        ):
            words = (
                say_condition(disruption) if disruption else f"{reason}: {dig(self.obj, 'status', 'message')}"
            )
            return Inconclusive(
                f"Pod {self.name} was displaced by other work or lost its node: {words}", code="displaced"
            )
        return None

    def check(self) -> None:
        """Raises if the pod was displaced, or can never run."""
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
                    words = f"{waiting['reason']}: {waiting.get('message', '')}"
                    raise Failure(
                        f"Pod {self.name} cannot start: {words}", expected="it starts", observed=words
                    )

    def describe(self) -> str:
        parts = [f"pod {self.name} is {'gone' if self.gone else dig(self.obj, 'status', 'phase')}"]
        if self.ending and (self.crashed or not self.gone):
            parts = [f"pod {self.name} has ended"]  # its phase lags
        if self.gates:
            parts.append(f"the scheduling gate {', '.join(self.gates)} holds it")
        elif unscheduled := condition(self.obj, "PodScheduled", "False"):
            parts.append(say_condition(unscheduled))
        if waiting := dig(self.status, "state", "waiting"):
            parts.append(f"{waiting.get('reason')} {waiting.get('message', '')}".strip())
        if self.ending:
            parts.append(f"it exited with {self.ending['exitCode']} ({self.ending.get('reason')})")
        lines = self.shown_log().splitlines()[-_TAIL_LINES:]
        return "; ".join(parts) + (
            "; its log ends:\n" + "\n".join(line[:300] for line in lines) if lines else ""
        )

    def shown_log(self) -> str:
        """Already masked, so that no cut can halve a value."""
        return self.withheld or redact(self.text())

    def text(self) -> str:
        """Its log. A pod that crashed and went before that could be read has its end in its status."""
        read, last_words = (
            self.log.excerpt.text() if self.log else "",
            dig(self.ending, "message", default=""),
        )
        return read if last_words.strip()[-200:] in read else f"{read}{last_words}"

    def events(self, kind: str) -> list[SimpleNamespace]:
        last_words = LogExcerpt()
        last_words.add(dig(self.ending, "message", default="").encode())
        logged = self.log.excerpt.events if self.log else []
        printed = [*logged, *(event for event in last_words.events if event not in logged)]
        return [SimpleNamespace(**event) for event in printed if event.get("event") == kind]

    def wait_event(self, kind: str, what: str, deadline: str = "payload") -> Any:
        """The first event of a kind that the payload prints."""
        return self.wait_in_log(what, lambda: next(iter(self.events(kind)), None), deadline)

    def wait_in_log(self, what: str, check: Any, deadline: str = "payload") -> Any:
        def ended() -> str | None:
            return self.describe() if (self.log.ended if self.log else self.gone) else None

        limit = self._target.deadline(f"cluster.{deadline}")
        try:
            return self._observer.wait(what, check, limit, self.describe, ended)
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
        return self.wait_event("resumed", "the payload to say where it starts")

    def wait_stopped(self, or_until: Callable[[], object] = lambda: False) -> Any:
        """What the payload said on SIGTERM, once the pod has gone or `or_until` holds."""
        self.wait_gone(or_until)
        return self.wait_event("stopped", "the payload to report SIGTERM", "evict")

    def wait_gone(self, or_until: Callable[[], object] = lambda: False) -> None:
        deadline = self._target.deadline("cluster.evict")
        self._observer.wait(
            f"pod {self.name} to go", lambda: self.gone or or_until(), deadline, self.describe
        )
