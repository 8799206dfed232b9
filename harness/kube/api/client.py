"""Calls to the API server in plain dicts, through outages, throttling and expiring credentials."""

import copy
import json
import os
import random
import re
import threading
import time
from base64 import b64encode
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from tenacity import RetryCallState, Retrying, retry_if_exception_type

from harness import __version__
from harness.core.errors import Inconclusive
from harness.core.ownership.clock import ServerClock
from harness.core.secrets import redact
from harness.core.support.nested import dig, merged
from harness.kube.api.access import Access, Credential
from harness.kube.objects import Object

# A review is a question: it is sent by POST, and stores nothing.
REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
_PAGE = 250
_WEBHOOK_ATTEMPTS = 4
# The server only relays these, so their trouble may be a kubelet's or a pod's.
_RELAYED = re.compile(r"/api/v1/namespaces/[^/]+/(pods|services)/[^/]+/(log|exec|proxy)\b")
# Takes a write's method, path and body, and a function that sends it. It returns the reply, or raises.
WriteGuard = Callable[[str, str, Object, Callable[[Object], Object]], Object]


class KubeError(Inconclusive):
    """The server refused a call, or (`status` None) could not be reached. `words` are its own, not yet masked."""

    def __init__(self, call: str, status: int | None, words: str, retry_after: float = 0) -> None:
        self.status, self.words, self.retry_after = status, words, retry_after
        outcome = f"HTTP {status}" if status else "no answer"
        super().__init__(
            f"{call}: {outcome}: {redact(words)}", code="credentials" if status in (401, 403) else "api"
        )

    @property
    def is_outage(self) -> bool:
        return (self.status is None or self.status >= 500) and not self.dead_webhook

    @property
    def dead_webhook(self) -> bool:
        return self.status == 500 and (
            "failed calling webhook" in self.words or "conversion webhook" in self.words
        )


class KubeClient:
    """With no context it uses the pod's service account. `outage` is how long a silent server is retried."""

    def __init__(self, kubeconfig: Path | None, context: str | None, timeout: float, outage: float) -> None:
        self.access = Access(kubeconfig, context, timeout)
        self.timeout = timeout
        self.outage = outage
        self._last_outage = [0.0]  # shared with every copy but an impatient one
        self._clock = ServerClock()
        self._lock = threading.Lock()
        self._sessions: list[tuple[Credential, Any]] = []  # the one in use, shared with every copy
        # Once set, nothing that writes is sent: each such call is put here and answered with its own body.
        self._withheld: list[tuple[str, str, Object]] | None = None
        self._guard: WriteGuard | None = None

    def impatient(self) -> "KubeClient":
        """A copy that does not sit out a 5xx, for what one dead extension of the server may give."""
        twin = copy.copy(self)
        twin.outage, twin._last_outage = min(self.outage, 1), [self.last_outage]
        return twin

    def read_only(self, withheld: list[tuple[str, str, Object]]) -> "KubeClient":
        """A copy that cannot write, for `preview`."""
        twin = copy.copy(self)
        twin._withheld = withheld
        return twin

    def guarded_by(self, guard: WriteGuard | None) -> "KubeClient":
        """A copy whose writes, dry runs aside, go through `guard`."""
        twin = copy.copy(self)
        twin._guard = guard
        return twin

    @property
    def last_outage(self) -> float:
        """The monotonic time of the last call that the server itself failed to answer."""
        return self._last_outage[0]

    def server_time(self) -> float:
        return self._clock.now()

    def get(self, path: str, **query: Any) -> Object | None:
        """None if the server says that there is no such thing."""
        try:
            return self.send("GET", path, **query)
        except KubeError as error:
            if error.status == 404:
                return None
            raise

    def metadata(self, path: str) -> Object:
        """An object's metadata alone, for one whose body is large."""
        accept = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"
        found: Object = json.loads(self._call("GET", path, {}, headers={"Accept": accept}).data)
        return found

    def text(self, path: str, **query: Any) -> str:
        return str(self._call("GET", path, query).data.decode(errors="replace"))

    def items(self, path: str, **query: Any) -> Iterator[Object]:
        """Every item of a listing, a page at a time. Any failure raises, a 404 too."""
        token = None
        while token != "":
            page = self.send("GET", path, limit=_PAGE, **query, **{"continue": token})
            yield from page.get("items") or []
            token = page["metadata"].get("continue", "")

    def send(self, method: str, path: str, body: Object | bytes | None = None, **query: Any) -> Object:
        if self._guard and method != "GET" and path != REVIEWS and not query.get("dryRun"):
            sent, plain = json.loads(body) if isinstance(body, bytes) else body, self.guarded_by(None)
            return self._guard(method, path, sent or {}, lambda body: plain.send(method, path, body, **query))
        data = json.dumps(body).encode() if isinstance(body, dict) else body
        response = self._call(method, path, query, data)
        try:
            reply: Object = json.loads(response.data)
        except ValueError:
            raise KubeError(f"{method} {path}", response.status, "the reply is not JSON") from None
        return reply

    def stream(self, path: str, silence: float | None, **query: Any) -> Any:
        """An open response. Reading it raises after `silence` seconds without a byte."""
        return self._call("GET", path, query, silence=silence, streaming=True)

    def upgrade(self, path: str, **query: Any) -> Any:
        """An open response whose connection now speaks WebSocket."""
        headers = {
            "Connection": "Upgrade",
            "Upgrade": "websocket",
            "Sec-WebSocket-Version": "13",
            "Sec-WebSocket-Key": b64encode(os.urandom(16)).decode(),
            "Sec-WebSocket-Protocol": "v4.channel.k8s.io",
        }
        return self.impatient()._call(
            "GET", path, query, silence=self.timeout, streaming=True, headers=headers
        )

    def _identity(self, credential: Credential) -> list[tuple[str, str]]:
        access = self.access
        pairs = [("User-Agent", f"mlconform/{__version__}"), ("Authorization", credential.authorization)]
        pairs += [("Impersonate-User", access.impersonates)]
        pairs += [("Impersonate-Group", group) for group in access.impersonated_groups]
        return [(name, value) for name, value in pairs if value]

    def session(self, refused: Credential | None = None) -> tuple[Credential, Any]:
        """The credential and its connection pool, renewed if it has expired or was just `refused`."""
        with self._lock:
            held = self._sessions[0][0] if self._sessions else None
            if held is None or held is refused or (held.expires and held.expires <= self.server_time()):
                credential = self.access.credential()
                self._sessions[:] = [(credential, self._pool(credential))]
            return self._sessions[0]

    def _pool(self, credential: Credential) -> Any:
        import urllib3

        access = self.access
        urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
        options: dict[str, Any] = {"retries": False, "maxsize": 16, "server_hostname": access.tls_name}
        options |= {"ssl_context": credential.tls, "cert_reqs": credential.tls.verify_mode}
        if not access.proxy:
            return urllib3.PoolManager(**options)
        if access.proxy.startswith("socks"):
            from urllib3.contrib.socks import SOCKSProxyManager

            return SOCKSProxyManager(access.proxy, **options)
        login = urllib3.make_headers(proxy_basic_auth=access.proxy_login and ":".join(access.proxy_login))
        return urllib3.ProxyManager(access.proxy, proxy_headers=login, **options)

    def _call(
        self,
        method: str,
        path: str,
        query: dict[str, Any],
        body: bytes | None = None,
        *,
        silence: float | None = None,
        streaming: bool = False,
        headers: Mapping[str, str] = {},
    ) -> Any:
        import urllib3

        if self._withheld is not None and ("Upgrade" in headers or (method != "GET" and path != REVIEWS)):
            return self._withhold(self._withheld, method, path, query, body)
        given = urlencode({key: value for key, value in query.items() if value is not None}, doseq=True)
        content = "application/merge-patch+json" if method == "PATCH" else "application/json"
        options = {
            "body": body,
            "timeout": urllib3.Timeout(connect=self.timeout, read=silence if streaming else self.timeout),
            "preload_content": not streaming,
        }
        all_headers = {"Content-Type": content, "Accept": "application/json, */*", **headers}
        retrying = Retrying(
            retry=retry_if_exception_type(KubeError),
            stop=lambda state: not self._worth_retrying(state, path),
            wait=_pause,
            reraise=True,
        )
        return retrying(self._attempt, method, path, f"?{given}" if given else "", all_headers, options)

    def _attempt(
        self, method: str, path: str, query: str, headers: Mapping[str, str], options: Mapping[str, Any]
    ) -> Any:
        import urllib3

        url, refused = f"{self.access.server}{path}", None
        while True:
            credential, pool = self.session(refused)
            sent = urllib3.HTTPHeaderDict([*self._identity(credential), *headers.items()])
            try:
                response = pool.urlopen(method, url + query, headers=sent, redirect=False, **options)
                self._clock.read(response.headers.get("Date"))
                if response.status < 300:
                    return response
                words = _words(response.data)
            except (urllib3.exceptions.HTTPError, OSError) as cause:
                raise KubeError(f"{method} {url}", None, str(cause).rpartition(">: ")[2]) from None
            if response.status != 401 or refused:
                after = response.headers.get("Retry-After", "")
                raise KubeError(
                    f"{method} {path}", response.status, words, int(after) if after.isdigit() else 0
                )
            refused = credential

    @staticmethod
    def _withhold(
        withheld: list[tuple[str, str, Object]],
        method: str,
        path: str,
        query: dict[str, Any],
        body: bytes | None,
    ) -> Any:
        import urllib3

        if method == "GET":
            raise KubeError(f"GET {path}", 403, "a preview runs nothing in a pod")
        sent = json.loads(body or b"{}")
        if not query.get("dryRun"):
            withheld.append((method, path, sent))
        echo = merged(sent, {"metadata": {"uid": dig(sent, "metadata", "name")}})
        return urllib3.HTTPResponse(json.dumps(echo).encode(), status=200)

    def _worth_retrying(self, state: RetryCallState, path: str) -> bool:
        error, spent = _error_of(state), state.seconds_since_start or 0
        if "CERTIFICATE_VERIFY_FAILED" in error.words:
            return False
        if error.dead_webhook:
            return state.attempt_number < _WEBHOOK_ATTEMPTS
        if error.is_outage:
            if not _RELAYED.match(path):
                self._last_outage[0] = time.monotonic()
            return spent < self.outage
        if error.status == 429:
            return spent < max(self.outage, self.timeout)
        # A server that has just restarted refuses everybody until it has read its roles.
        restarting = self.last_outage and time.monotonic() - self.last_outage < min(self.outage, 10)
        return bool(error.status == 403 and restarting)


def _error_of(state: RetryCallState) -> KubeError:
    error = state.outcome and state.outcome.exception()
    assert isinstance(error, KubeError)
    return error


def _pause(state: RetryCallState) -> float:
    backoff = min(0.05 * 2.0**state.attempt_number, 2) * random.uniform(0.5, 1)
    return max(_error_of(state).retry_after, backoff)


def _words(body: bytes) -> str:
    try:
        return str(json.loads(body)["message"])
    except (ValueError, KeyError, TypeError):
        return body.decode(errors="replace")[:500].strip()
