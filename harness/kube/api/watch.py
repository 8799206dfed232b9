"""A list-and-watch that keeps what it saw, and resumes after a cut, a silence or a 410."""

import json
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import urllib3

from harness.kube.api.client import KubeClient, KubeError
from harness.kube.objects import Object, uid_of

# The server is asked to end each watch after this long, so a longer silence means a dead connection.
_WATCH_SECONDS = 30
_SILENCE = _WATCH_SECONDS + 10


class Follower:
    """A thread that reads one streaming response after another until it is closed."""

    def __init__(self, client: KubeClient, changed: threading.Condition) -> None:
        self._client = client
        self._changed = changed
        self._closed = threading.Event()
        self._response: Any = None

    def close(self) -> None:
        self._closed.set()
        self._hang_up()

    def _hang_up(self) -> None:
        with suppress(Exception):  # there may be no response, or it may have just ended
            self._response.shutdown()

    def _start(self, follow: Callable[[], None]) -> None:
        threading.Thread(target=follow, daemon=True).start()

    def _chunks(
        self, path: str, silence: float | None, unwanted: Callable[[], bool] = bool, /, **query: Any
    ) -> Iterator[bytes]:
        """Raises ConnectionError if the stream is cut, and KubeError if it cannot be opened.

        `unwanted` catches a hang-up that came while the stream was still being opened.
        """
        response = self._response = self._client.stream(path, silence, **query)
        try:
            while not (self._closed.is_set() or unwanted()) and (chunk := response.read1(2**16)):
                yield chunk
        except (urllib3.exceptions.HTTPError, OSError) as error:
            raise ConnectionError(str(error)) from None
        finally:
            response.close()


class Watch(Follower):
    """`live` is the present state by uid; `seen` also has the last state of what is gone.

    `on_change` is called under the condition's lock with the object before and after; `on_gap` when
    changes may have been missed. With `keep`, the watch starts from now and keeps only what that accepts.
    `listing` is one that the caller has already taken, to start from.
    """

    def __init__(
        self,
        client: KubeClient,
        changed: threading.Condition,
        path: str,
        selectors: dict[str, str],
        on_change: Callable[[Object | None, Object | None], None] = lambda old, new: None,
        on_gap: Callable[[str], None] = lambda why: None,
        keep: Callable[[Object], bool] | None = None,
        listing: Object | None = None,
    ) -> None:
        super().__init__(client, changed)
        self.live: dict[str, Object] = {}
        self.seen: dict[str, Object] = {}
        self.broken: KubeError | None = None
        self._path, self._selectors = path, selectors
        self._on_change, self._on_gap, self._keep = on_change, on_gap, keep
        self._version = self.refresh(listing)
        self._start(self._follow)

    def refresh(self, listing: Object | None = None) -> str:
        """Read the present state afresh. Returns the version that it is as of."""
        known = set(self.live)
        listing = listing or self._client.send(
            "GET", self._path, None, **self._selectors, limit=1 if self._keep else None
        )
        items = {uid_of(item): item for item in listing.get("items") or []}
        with self._changed:
            for item in [] if self._keep else items.values():
                self._apply(item, deleted=False)
            for uid in set() if self._keep else (known & self.live.keys()) - items.keys():
                self._apply(self.live[uid], deleted=True)
        return str(listing["metadata"]["resourceVersion"])

    def _apply(self, obj: Object, *, deleted: bool) -> None:
        uid = uid_of(obj)
        old = self.seen.get(uid)
        # A refresh can overtake the stream, whose older states must not then win.
        if old and not deleted and (uid not in self.live or _revision(obj) < _revision(old)):
            return
        obj["metadata"].pop("managedFields", None)
        self.seen[uid] = obj
        if not deleted:
            self.live[uid] = obj
        self._on_change(old, obj)
        if deleted and self.live.pop(uid, None) is not None:
            self._on_change(obj, None)
        self._changed.notify_all()

    def _follow(self) -> None:
        while not self._closed.is_set():
            began = time.monotonic()
            try:
                self._version = self._version or self.refresh()
                self._read_events()
            except ConnectionError:
                pass  # nothing is lost: the next watch starts from the last version seen
            except Exception as error:
                if getattr(error, "status", None) == 410:
                    self._expired("HTTP 410")
                    continue
                with self._changed:
                    self.broken = (
                        error if isinstance(error, KubeError) else KubeError(self._path, None, repr(error))
                    )
                    self._changed.notify_all()
                return
            self._closed.wait(max(0, 0.1 - (time.monotonic() - began)))  # never spin on instant cuts

    def _read_events(self) -> None:
        query = {"watch": "true", "allowWatchBookmarks": "true", "timeoutSeconds": _WATCH_SECONDS}
        pending = b""
        for chunk in self._chunks(
            self._path, _SILENCE, **self._selectors, **query, resourceVersion=self._version
        ):
            *lines, pending = (pending + chunk).split(b"\n")
            for event in map(json.loads, filter(None, lines)):
                obj = event["object"]
                if event["type"] == "ERROR":
                    self._expired(f"{obj.get('code')} {obj.get('message')}")
                    return
                self._version = obj["metadata"]["resourceVersion"]
                if event["type"] != "BOOKMARK" and (self._keep is None or self._keep(obj)):
                    with self._changed:
                        self._apply(obj, deleted=event["type"] == "DELETED")

    def _expired(self, why: str) -> None:
        self._version = ""
        self._on_gap(f"the watch on {self._path.rpartition('/')[2]} had to start again ({why})")


def _revision(obj: Object) -> int:
    version = obj["metadata"]["resourceVersion"]
    return int(version) if version.isdigit() else 0
