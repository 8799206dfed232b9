"""Calls to the API server in plain dicts, through outages, throttling and expiring credentials."""

import json
import random
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from harness import __version__
from harness.core.clock import ServerClock
from harness.core.errors import Inconclusive
from harness.core.secrets import redact
from harness.kube.access import Access, Credential
from harness.kube.objects import Object

_PAGE = 250
_WEBHOOK_ATTEMPTS = 4


class KubeError(Inconclusive):
    """The server refused a call, or (`status` None) could not be reached. `words` are its own."""

    def __init__(self, call: str, status: int | None, words: str) -> None:
        self.status, self.words = status, redact(words)
        outcome = f"HTTP {status}" if status else "no answer"
        super().__init__(
            f"{call}: {outcome}: {self.words}", code="credentials" if status in (401, 403) else "api"
        )

    @property
    def dead_webhook(self) -> bool:
        return self.status == 500 and (
            "failed calling webhook" in self.words or "conversion webhook" in self.words
        )


class KubeClient:
    """With no context it uses the pod's service account. `outage` is how long a silent server is retried."""

    def __init__(self, kubeconfig: Path | None, context: str | None, timeout: float, outage: float) -> None:
        self.access = Access(kubeconfig, context)
        self.timeout = timeout
        self.outage = outage
        self.last_outage = 0.0  # monotonic time of the last call that got no answer or a 5xx
        self._clock = ServerClock()
        self._lock = threading.Lock()
        self._session: tuple[Credential, Any] | None = None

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
        found: Object = json.loads(self._call("GET", path, {}, accept=accept).data)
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

    def headers(self, credential: Credential) -> list[tuple[str, str]]:
        access = self.access
        pairs = [("User-Agent", f"mlconform/{__version__}"), ("Authorization", credential.authorization)]
        pairs += [("Impersonate-User", access.impersonates)]
        pairs += [("Impersonate-Group", group) for group in access.impersonated_groups]
        return [(name, value) for name, value in pairs if value]

    def session(self, refused: Credential | None = None) -> tuple[Credential, Any]:
        """The credential and its connection pool, renewed if it has expired or was just `refused`."""
        with self._lock:
            held = self._session[0] if self._session else None
            if held is None or held is refused or (held.expires and held.expires <= self.server_time()):
                credential = self.access.credential()
                self._session = credential, self._pool(credential)
            assert self._session
            return self._session

    def _pool(self, credential: Credential) -> Any:
        import urllib3
        from kubernetes.client import Configuration
        from kubernetes.client.rest import RESTClientObject

        access, settings = self.access, Configuration()
        settings.host, settings.tls_server_name = access.server, access.tls_name
        settings.verify_ssl = credential.tls.check_hostname
        # The library's own reading of the proxy variables is overruled: Access decided for every call.
        settings.proxy, settings.no_proxy = access.proxy, None
        if login := access.proxy_login:
            settings.proxy_headers = urllib3.make_headers(proxy_basic_auth=":".join(login))
        settings.retries, settings.connection_pool_maxsize = False, 16
        pool = RESTClientObject(settings).pool_manager
        pool.connection_pool_kw["ssl_context"] = credential.tls
        urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
        return pool

    def _call(
        self,
        method: str,
        path: str,
        query: dict[str, Any],
        body: bytes | None = None,
        *,
        silence: float | None = None,
        streaming: bool = False,
        accept: str = "application/json, */*",
    ) -> Any:
        import urllib3

        given = urlencode({key: value for key, value in query.items() if value is not None})
        url = f"{self.access.server}{path}{'?' if given else ''}{given}"
        content = "application/merge-patch+json" if method == "PATCH" else "application/json"
        timeout = urllib3.Timeout(connect=self.timeout, read=silence if streaming else self.timeout)
        began, refused, failures = time.monotonic(), None, 0
        while True:
            credential, pool = self.session(refused)
            headers = urllib3.HTTPHeaderDict(
                [*self.headers(credential), ("Content-Type", content), ("Accept", accept)]
            )
            asked = 0.0
            try:
                response = pool.urlopen(
                    method,
                    url,
                    body=body,
                    headers=headers,
                    timeout=timeout,
                    redirect=False,
                    preload_content=not streaming,
                )
                self._clock.read(response.headers.get("Date"))
                if 200 <= response.status < 300:
                    return response
                error = KubeError(f"{method} {path}", response.status, _words(response.data))
                after = response.headers.get("Retry-After", "")
                asked = float(after) if after.isdigit() else 0
            except (urllib3.exceptions.HTTPError, OSError) as cause:
                error = KubeError(
                    f"{method} {self.access.server}{path}", None, str(cause).rpartition(">: ")[2]
                )
                if "CERTIFICATE_VERIFY_FAILED" in error.words:
                    raise error from None
            if error.status == 401 and refused is None:
                refused = credential
                continue
            failures += 1
            if not self._worth_retrying(error, failures, time.monotonic() - began):
                raise error
            refused = None
            time.sleep(max(asked, min(0.05 * 2**failures, 2) * random.uniform(0.5, 1)))

    def _worth_retrying(self, error: KubeError, failures: int, spent: float) -> bool:
        if error.dead_webhook:
            return failures < _WEBHOOK_ATTEMPTS
        if error.status is None or error.status >= 500:
            self.last_outage = time.monotonic()
            return spent < self.outage
        if error.status == 429:
            return spent < max(self.outage, self.timeout)
        # A server that has just restarted refuses everybody until it has read its roles.
        restarting = self.last_outage and time.monotonic() - self.last_outage < min(self.outage, 10)
        return bool(error.status == 403 and restarting)


def _words(body: bytes) -> str:
    try:
        return str(json.loads(body)["message"])
    except (ValueError, KeyError, TypeError):
        return body.decode(errors="replace")[:500].strip()
