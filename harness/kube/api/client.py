"""Calls to the API server in plain dicts, through outages, throttling and expiring credentials."""

import copy
import json
import os
import re
import time
from base64 import b64encode
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import urllib3

from harness.core.clients.retry import CallError, retry_after, retrying
from harness.core.ownership.clock import ServerClock
from harness.core.secrets import redact
from harness.core.support.nested import dig, merged
from harness.kube.api.access import Access, Credential
from harness.kube.objects import Object

# A review is a question: it is sent by POST, and stores nothing.
REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
_PAGE = 250
_WEBHOOK_TROUBLE = ("failed calling webhook", "conversion webhook")
_WEBHOOK_TRIES = 4
# The server only relays these, so their trouble may be a kubelet's or a pod's.
_RELAYED = re.compile(r"/api/v1/namespaces/[^/]+/(pods|services)/[^/]+/(log|exec|proxy)\b")
# Takes a write's method, path and body, and a function that sends it. It returns the reply, or raises.
WriteGuard = Callable[[str, str, Object, Callable[[Object], Object]], Object]


class KubeError(CallError):
    """The API server refused a call, or could not be reached. Uncaught, it makes the case an `error`.

    `status` is the HTTP status, or None with no reply. `words` are the server's own, not yet masked.
    """

    def __init__(self, call: str, status: int | None, words: str, retry_after: float | None = None) -> None:
        outcome = f"HTTP {status}" if status else "no answer"
        super().__init__(f"{call}: {outcome}: {redact(words)}", status, retry_after)
        self.words = words

    @property
    def is_outage(self) -> bool:
        return (self.status is None or self.status >= 500) and not self.dead_webhook

    @property
    def dead_webhook(self) -> bool:
        return self.status == 500 and any(sign in self.words for sign in _WEBHOOK_TROUBLE)


class KubeClient:
    """The API server, by path and in plain dicts. A case has it as `cluster.client`, a probe as `inspection.client`.

    Outages, throttling and expired tokens are ridden out. Any other refusal raises `KubeError`, which has the
    `status` and the server's `words`, and makes the case an `error` unless it is caught. Keyword arguments go into
    the query, as in `labelSelector="a=b"`. `cluster.path(kind, name)` gives a path.
    """

    def __init__(self, kubeconfig: Path | None, context: str | None, timeout: float, outage: float) -> None:
        self.access = Access(kubeconfig, context, timeout)
        self.timeout = timeout
        self.outage = outage  # how long a silent server is retried
        # The server's own last failure, and its monotonic time. Every copy but an impatient one shares it.
        self._last_outage = [("", 0.0)]
        self._clock = ServerClock()
        # Once set, nothing that writes is sent: each such call is put here and answered with its own body.
        self._withheld: list[tuple[str, str, Object]] | None = None
        self._guard: WriteGuard | None = None  # every write but a dry run goes through it

    def impatient(self) -> "KubeClient":
        """A copy that retries a 5xx for a second only, for a call that a dead extension or pod may fail."""
        twin = copy.copy(self)
        twin.outage, twin._last_outage = min(self.outage, 1), self._last_outage.copy()
        return twin

    def read_only(self, withheld: list[tuple[str, str, Object]]) -> "KubeClient":
        twin = copy.copy(self)
        twin._withheld = withheld
        return twin

    def guarded_by(self, guard: WriteGuard | None) -> "KubeClient":
        twin = copy.copy(self)
        twin._guard = guard
        return twin

    @property
    def last_outage(self) -> float:
        return self._last_outage[0][1]

    @property
    def last_failed_call(self) -> str:
        return self._last_outage[0][0]

    def server_time(self) -> float:
        """Seconds since 1970 by the server's clock, to compare with the times in its objects."""
        return self._clock.now()

    def get(self, path: str, **query: Any) -> Object | None:
        """The object at this path, or None if the server says that there is none."""
        try:
            return self.send("GET", path, **query)
        except KubeError as error:
            if error.status == 404:
                return None
            raise

    def metadata_of_all(self, path: str, **query: Any) -> list[Object]:
        # A listing's items with only their `metadata`, so that no Secret's data is read.
        accept = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
        return json.loads(self._call("GET", path, query, headers={"Accept": accept}).data)["items"] or []

    def metadata(self, path: str) -> Object:
        """The object with only its `metadata`, for one whose body is large. A 404 raises."""
        accept = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"
        found: Object = json.loads(self._call("GET", path, {}, headers={"Accept": accept}).data)
        return found

    def text(self, path: str, **query: Any) -> str:
        """A reply that is not JSON, such as a log or a page from a pod's `proxy`."""
        return str(self._call("GET", path, query).data.decode(errors="replace"))

    def items(self, path: str, **query: Any) -> Iterator[Object]:
        """Every item of a listing, a page at a time. Any failure raises, a 404 too."""
        token = None
        while token != "":
            page = self.send("GET", path, limit=_PAGE, **query, **{"continue": token})
            yield from page.get("items") or []
            token = page["metadata"].get("continue", "")

    def send(self, method: str, path: str, body: Object | bytes | None = None, **query: Any) -> Object:
        """Any call, and its JSON reply. A PATCH is a JSON merge patch.

        A case's write enters the ledger first, and is refused if teardown could not undo it.
        """
        data = json.dumps(body).encode() if isinstance(body, dict) else body
        if method != "GET" and path != REVIEWS:
            sent = json.loads(data or b"{}")
            if self._guard and not query.get("dryRun"):
                plain = self.guarded_by(None)
                return self._guard(method, path, sent, lambda body: plain.send(method, path, body, **query))
            if self._withheld is not None:
                if not query.get("dryRun"):
                    self._withheld.append((method, path, sent))
                echo: Object = merged(sent, {"metadata": {"uid": dig(sent, "metadata", "name")}})
                return copy.deepcopy(echo)
        response = self._call(method, path, query, data)
        try:
            reply: Object = json.loads(response.data)
        except ValueError:
            raise KubeError(f"{method} {path}", response.status, "the reply is not JSON") from None
        return reply

    def stream(self, path: str, silence: float | None, **query: Any) -> Any:
        # An open response. Reading it raises after `silence` seconds without a byte.
        timeout = urllib3.Timeout(connect=self.timeout, read=silence)
        return self._call("GET", path, query, timeout=timeout, preload_content=False)

    def upgrade(self, path: str, **query: Any) -> Any:
        # An open response whose connection now speaks WebSocket.
        if self._withheld is not None:
            raise KubeError(f"GET {path}", 403, "a preview runs nothing in a pod")
        headers = {
            "Connection": "Upgrade",
            "Upgrade": "websocket",
            "Sec-WebSocket-Version": "13",
            "Sec-WebSocket-Key": b64encode(os.urandom(16)).decode(),
            "Sec-WebSocket-Protocol": "v4.channel.k8s.io",
        }
        return self.impatient()._call("GET", path, query, headers=headers, preload_content=False)

    def _call(
        self,
        method: str,
        path: str,
        query: dict[str, Any],
        body: bytes | None = None,
        headers: Mapping[str, str] = {},
        **options: Any,
    ) -> Any:
        given = urlencode({key: value for key, value in query.items() if value is not None}, doseq=True)
        url = f"{self.access.server}{path}?{given}".removesuffix("?")
        content = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Content-Type": content, "Accept": "application/json, */*", **headers}
        options = {"body": body, "timeout": self.timeout, "redirect": False, **options}

        def attempt(refused: Credential | None = None) -> Any:
            credential = self.access.credential(self.server_time(), refused)
            sent = urllib3.HTTPHeaderDict([*self.access.identity(credential), *headers.items()])
            try:
                response = credential.pool.urlopen(method, url, headers=sent, **options)
                self._clock.read(response.headers.get("Date"))
                if response.status < 300:
                    return response
                words = _words(response.data)
            except (urllib3.exceptions.HTTPError, OSError) as cause:
                call = f"{method} {self.access.server}{path}"
                raise KubeError(call, None, str(cause).rpartition(">: ")[2]) from None
            if response.status == 401 and not refused:
                return attempt(refused=credential)
            raise KubeError(f"{method} {path}", response.status, words, retry_after(response.headers))

        return retrying(KubeError, partial(self._is_worth_retrying, path), ceiling=2)(attempt)

    def _is_worth_retrying(self, path: str, error: KubeError, tries: int, seconds: float) -> bool:
        if "CERTIFICATE_VERIFY_FAILED" in error.words:
            return False
        if error.dead_webhook:
            return tries < _WEBHOOK_TRIES
        if error.is_outage:
            if not _RELAYED.match(path):
                self._last_outage[0] = str(error), time.monotonic()
            return seconds < self.outage
        if error.status == 429:
            return seconds < max(self.outage, self.timeout)
        # A server that has just restarted refuses everybody until it has read its roles.
        restarting = self.last_outage and time.monotonic() - self.last_outage < min(self.outage, 10)
        return bool(error.status == 403 and restarting)


def _words(body: bytes) -> str:
    try:
        return str(json.loads(body)["message"])
    except (ValueError, KeyError, TypeError):
        return body.decode(errors="replace")[:500].strip()
