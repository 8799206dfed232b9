"""The warning Events about a case's objects, and those among them that settle the case."""

import re

from harness.core.errors import Inconclusive
from harness.core.run import CaseRun
from harness.core.support.nested import dig
from harness.core.support.text import shortened
from harness.kube.api.watch import Watch
from harness.kube.case.observer import Observer
from harness.kube.case.refusals import CACHE_LAG, rejection
from harness.kube.objects import Object
from harness.kube.operator import operators

_REFUSED = re.compile("denied (the )?request|is forbidden|is invalid")
# Controllers try these again, and then succeed.
_PASSING = (*CACHE_LAG, "exceeded quota", "immutable", "being terminated")
_CONFLICT = "the object has been modified"
_WORTH_A_NOTICE = ("ProvisioningFailed", "Failed to pull image", "exceeded quota")
# One of these is common on a sound cluster, while a node's network plugin starts.
_NO_SANDBOX = "FailedCreatePodSandBox"


def _subject(event: Object) -> str:
    return str(dig(event, "involvedObject", "name", default=""))


def _words(event: Object) -> str:
    message = event.get("message", "")
    # A runtime wraps each error in another, so the cause comes last.
    if len(message) > 600:
        message = f"{shortened(message, 300)} {message[-300:].split(maxsplit=1)[-1]}"
    return f"{event.get('reason')}: {message}"


class WarningEvents:
    def __init__(self, observer: Observer, case: CaseRun, prefix: str) -> None:
        self.subjects = [prefix]  # an Event is kept if its object's name holds one of these
        self.lost_on_purpose: set[str] = set()  # the pods whose node the case itself may have stopped
        self._observer = observer
        self._case = case
        self._watch: Watch | None = None
        self._noticed: set[str] = set()

    def follow(self, path: str) -> None:
        harmless = {reason for operator in operators() for reason in operator.harmless_warnings}

        def telling(event: Object) -> bool:
            ours = any(name in _subject(event) for name in self.subjects)
            if event.get("reason") == "NodeNotReady" and _subject(event) in self.lost_on_purpose:
                return False
            return ours and event.get("reason") not in harmless and _CONFLICT not in event.get("message", "")

        selectors = {"fieldSelector": "type=Warning"}
        self._watch = self._observer.watch("Event", path, selectors, keep=telling, on_change=self._notice)
        self._observer.guards.append(self._stop_if_refused)
        self._case.doubts.append(self._quota_was_full)

    def on(self, name: str = "") -> list[Object]:
        """Those on objects whose names hold this one."""
        seen = list(self._watch.seen.values()) if self._watch else []
        return [event for event in seen if name in _subject(event)]

    def failed_pulls(self, pod: str) -> int:
        events = [event for event in self.on(pod) if _subject(event) == pod]
        return sum(event.get("count", 1) for event in events if "Failed to pull" in event.get("message", ""))

    def about(self, name: str) -> str:
        """The newest of them, to end a description with."""
        return "".join(f"; warning {words}" for words in dict.fromkeys(map(_words, self.on(name)[-3:])))

    def _notice(self, old: Object | None, new: Object | None) -> None:
        if not new:
            return
        if new.get("reason") == _NO_SANDBOX:  # each try's words have a new id, so it is said once a pod
            pod = _subject(new)
            if sum(one.get("count") or 1 for one in self.on(pod) if one.get("reason") == _NO_SANDBOX) > 1:
                self._say_once(pod, f"Pod {pod} gets no sandbox on its node: {_words(new)}")
        elif any(sign in _words(new) for sign in _WORTH_A_NOTICE):
            self._say_once(_words(new), _words(new))

    def _say_once(self, key: str, text: str) -> None:
        if key not in self._noticed:
            self._noticed.add(key)
            self._case.timeline.notice(text)

    def _stop_if_refused(self) -> None:
        """A controller was refused something that it makes for the case, at any link of the chain."""
        for event in self.on():
            words, owner = event.get("message", ""), event["involvedObject"]
            # The kubelet's and a provisioner's refusals are about themselves, and pass.
            by_controller = owner.get("kind") not in ("Pod", "PersistentVolumeClaim")
            if by_controller and _REFUSED.search(words) and not any(sign in words for sign in _PASSING):
                raise rejection(f"what {owner.get('kind')} {owner['name']} makes", words)

    def _quota_was_full(self) -> Inconclusive | None:
        for event in self.on():
            if "exceeded quota" in event.get("message", ""):
                return Inconclusive(f"A ResourceQuota had no room: {event['message']}", code="no_capacity")
        return None
