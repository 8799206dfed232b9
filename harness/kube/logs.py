"""Follows a pod's log from its start, so that the log outlives the pod, in bounded memory."""

import json
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from harness.core.errors import Inconclusive
from harness.kube.client import KubeClient, KubeError
from harness.kube.watch import Follower

HEAD_BYTES = 256 * 1024
TAIL_BYTES = 768 * 1024
_EVENT = b"MLCONFORM "
_LONGEST_EVENT = 64 * 1024
_MOST_EVENTS = 20_000


class Excerpt:
    """The start and the end of a log of any size, and the events that a payload printed in it."""

    def __init__(self) -> None:
        self.size = 0
        self.events: list[dict[str, Any]] = []
        self._head, self._tail, self._line = bytearray(), bytearray(), b""

    def add(self, chunk: bytes) -> None:
        self.size += len(chunk)
        room = HEAD_BYTES - len(self._head)
        self._head += chunk[:room]
        self._tail += chunk[room:]
        del self._tail[:-TAIL_BYTES]
        whole, _, rest = (self._line + chunk).rpartition(b"\n")
        self._line = rest[-_LONGEST_EVENT:]
        for piece in whole.split(_EVENT)[1:]:  # not only at a line's start: progress bars end no line
            with suppress(ValueError):
                event = json.loads(piece.partition(b"\n")[0])
                if isinstance(event, dict) and len(self.events) < _MOST_EVENTS:
                    self.events.append(event)

    def text(self) -> str:
        cut = self.size - len(self._head) - len(self._tail)
        if not cut:
            return (self._head + self._tail).decode(errors="replace")
        # Only whole lines stand beside the cut, since half of a secret would escape redaction.
        head, tail = self._head[:-1024].rpartition(b"\n")[0], self._tail[1024:].partition(b"\n")[2]
        gap = f"\n[... {self.size - len(head) - len(tail):,} bytes cut ...]\n"
        return head.decode(errors="replace") + gap + tail.decode(errors="replace")


class PodLog(Follower):
    def __init__(
        self,
        client: KubeClient,
        changed: threading.Condition,
        pod_path: str,
        container: str,
        on_event: Callable[[dict[str, Any]], None],
    ) -> None:
        super().__init__(client, changed)
        self.excerpt = Excerpt()
        self._on_event = on_event
        self.ended = False
        self.lost: str | None = None  # why the end of the log may be missing
        self.container_ended = False
        self._path, self._container = f"{pod_path}/log", container
        self._start(self._follow)

    def _follow(self) -> None:
        try:
            while not self._closed.is_set():
                final = self.container_ended
                try:
                    self._read()
                    self.lost = None
                except ConnectionError as error:
                    self.lost = f"the stream was cut: {error}"
                # A stream also ends cleanly when a server restarts, so only one begun after the end is final.
                if final and not self.lost:
                    return
                with self._changed:
                    self._changed.wait_for(
                        lambda: self.container_ended and not self.lost, 0.1 if self.lost else 1
                    )
        except Inconclusive as error:
            if not (isinstance(error, KubeError) and error.status in (400, 404) and self.excerpt.size):
                self.lost = str(error)
        finally:
            with self._changed:
                self.ended = True
                self._changed.notify_all()

    def _read(self) -> None:
        skip = self.excerpt.size
        for chunk in self._chunks(self._path, 30, follow="true", container=self._container):
            fresh, skip = chunk[skip:], max(0, skip - len(chunk))
            with self._changed:
                known = len(self.excerpt.events)
                self.excerpt.add(fresh)
                for event in self.excerpt.events[known:]:
                    self._on_event(event)
                self._changed.notify_all()
