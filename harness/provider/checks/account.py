"""A provider as it would be with other credentials, or with its pricing down."""

import secrets
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any

from harness.core.clients.http import ApiError
from harness.core.errors import Inconclusive
from harness.core.run import CaseRun
from harness.core.target.provider import InstalledSettings
from harness.provider import registry
from harness.provider.interface.contract import Provider


class _Unavailable(BaseHTTPRequestHandler):
    def _refuse(self) -> None:
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_error(503)

    do_GET = do_POST = _refuse

    def log_message(self, format: str, *args: object) -> None:
        pass


class ProviderAccount:
    """The provider under test, built with the target's credentials or with others. `gpu` is the class that
    the target rents.
    """

    def __init__(self, case_run: CaseRun) -> None:
        assert case_run.variant
        self._case_run = case_run
        self._context = registry.context_of(case_run.target, case_run.variant)
        self._wrong_key = f"mlconform-wrong-key-{secrets.token_hex(8)}"
        self.gpu: str = self._context.settings.gpu
        # Only then is the client's own behaviour somebody else's, and so to be judged.
        self.is_from_another_package = isinstance(self._context.settings, InstalledSettings)

    @property
    def calls(self) -> int:
        """How many requests the case has made."""
        return len(self._case_run.timeline.transcript)

    def as_configured(self) -> Provider:
        """The provider with the target's credentials."""
        return registry.build(self._context)

    def credentials(self) -> list[str]:
        """The variables that the provider reads, and that are set."""
        read = {self._context.settings.key_env}

        def secret(variable: str) -> str | None:
            read.add(variable)
            return self._context.secret(variable)

        self._build(secret=secret).preflight()
        return sorted(filter(self._context.secret, read))

    def without(self, variables: Collection[str]) -> Provider:
        """The provider as it is when these variables are not set."""
        return self._build(secret=lambda name: None if name in variables else self._context.secret(name))

    def listing_with_no_key(self) -> object:
        """What is listed when no key is set, or "refused". A client may itself refuse to ask, in any way."""
        try:
            return self.without(self.credentials()).sweep_orphans((), dry_run=True)
        except Exception as error:
            if isinstance(error, ApiError) and error.transient:
                raise
            return "refused"

    def with_wrong_key(self) -> Provider:
        """The provider with a made-up key."""
        return self._build(secret=lambda _: self._wrong_key)

    @contextmanager
    def with_api_down(self) -> Iterator[Provider]:
        """The provider with its `url` at a loopback server that answers only 503, and never sees the real
        key.
        """
        with HTTPServer(("127.0.0.1", 0), _Unavailable) as server:
            threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
            settings = self._context.settings.model_copy(
                update={"url": f"http://127.0.0.1:{server.server_port}"}
            )
            try:
                yield self._build(settings=settings, secret=lambda _: self._wrong_key, attempts=2)
            finally:
                server.shutdown()

    def _build(self, **changes: Any) -> Provider:
        return registry.build(replace(self._context, **changes))


def outcome_of(call: Callable[[], object]) -> object:
    """What the call returned, or "refused" if its credentials were. Any other error is not an outcome."""
    try:
        return call()
    except Inconclusive as error:
        if error.code != "credentials":
            raise
        return "refused"
