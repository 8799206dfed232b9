"""Follows a pod's log from its start, so that the log outlives the pod, in bounded memory."""

import json
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from harness.core.errors import Inconclusive
from harness.kube.api.client import KubeClient, KubeError
from harness.kube.api.log_cursor import LogCursor
from harness.kube.api.watch import Follower

HEAD_BYTES = 256 * 1024
TAIL_BYTES = 768 * 1024
_EVENT = b"MLCONFORM "
_LONGEST_EVENT = 64 * 1024
_MOST_EVENTS = 20_000
_SILENCE = 30


class LogExcerpt:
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

    @property
    def is_cut(self) -> bool:
        return self.size > len(self._head) + len(self._tail)

    def text(self) -> str:
        if not self.is_cut:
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
        self.excerpt = LogExcerpt()
        self._on_event = on_event
        self.ended = False
        self.container_ended = False
        self.pod_gone = False
        self._broken: str | None = None  # why the last read stopped short
        self._cursor = LogCursor()
        self._catching_up = False
        self._path, self._container = f"{pod_path}/log", container
        self._start(self._follow)

    @property
    def gap(self) -> str | None:
        """Why a line that was not seen may have been printed all the same."""
        if self._cursor.lost:
            return "the kubelet rotated away a part that was not yet read"
        return self._broken or ("only its start and its end are kept" if self.excerpt.is_cut else None)

    def catch_up(self) -> None:
        """A stream can go silent without ending, so this reads what the log holds now."""
        with self._changed:
            self._catching_up = True
            self._hang_up()
            self._changed.notify_all()
            patience = _SILENCE + self._client.timeout + self._client.outage
            if not self._changed.wait_for(lambda: self.ended or not self._catching_up, patience):
                self._broken = "it could not be read again"

    def _follow(self) -> None:
        try:
            while not self._closed.is_set():
                if self.pod_gone:  # some operators give its name to the pod that follows it
                    raise KubeError(f"GET {self._path}", 404, "the pod has gone")
                final, catching_up = self.container_ended, self._catching_up
                self._read(follow=not catching_up)
                # A stream also ends cleanly when a server restarts, so only one begun after the end is final.
                if final and not self._broken:
                    return
                with self._changed:
                    if catching_up:
                        self._catching_up = False
                        self._changed.notify_all()
                    self._changed.wait_for(self._is_due, 0.1 if self._broken else 1)
        except Inconclusive as error:
            if not (isinstance(error, KubeError) and error.status in (400, 404) and self.excerpt.size):
                self._broken = str(error)
        finally:
            with self._changed:
                self.ended = True
                self._changed.notify_all()

    def _is_due(self) -> bool:
        return self._catching_up or (self.container_ended and not self._broken)

    def _read(self, *, follow: bool) -> None:
        query = {"follow": str(follow).lower(), "container": self._container, **self._cursor.query}
        try:
            chunks = self._chunks(self._path, _SILENCE, lambda: follow and self._catching_up, **query)
            for fresh in self._cursor.news(chunks):
                with self._changed:
                    known = len(self.excerpt.events)
                    self.excerpt.add(fresh)
                    for event in self.excerpt.events[known:]:
                        self._on_event(event)
                    self._changed.notify_all()
            self._broken = None
        except ConnectionError as error:
            self._broken = f"the stream was cut: {error}"
