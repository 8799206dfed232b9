"""What one command of the CLI under test did."""

import json
from dataclasses import dataclass
from typing import Any, NoReturn

from harness.core import Failure
from harness.finetune.leaks import expect_no_leak, scrubbed
from harness.finetune.vendors.prime.config import HOSTED_ROUTE, LORA_ROUTE
from harness.finetune.vendors.prime.recording_proxy import RecordedRequest


@dataclass(frozen=True, repr=False)  # The output may hold part of a secret, which redaction would miss.
class CliOutcome:
    """What one command did: its exit status, its output, and the requests that it sent."""

    command: str
    code: int | None
    stdout: str
    stderr: str
    requests: list[RecordedRequest]
    secrets: dict[str, str]

    @property
    def last_words(self) -> str:
        """The end of its output, without any part of a secret."""
        output = scrubbed(self.stdout + self.stderr, self.secrets.values())
        return " ".join(output.split())[-400:] or "nothing"

    @property
    def _creates(self) -> list[RecordedRequest]:
        routes = (HOSTED_ROUTE, LORA_ROUTE)
        return [call for call in self.requests if call.method == "POST" and call.path in routes]

    def created(self, route: str) -> dict[str, Any]:
        """The body of the one create call, which must have taken this route."""
        self._expect_sent(self._creates, [f"POST {route}"])
        if not isinstance(body := self._creates[0].body, dict):
            self._fail("sent no JSON object", "a JSON object", type(body).__name__)
        return body

    def expect_nothing_created(self, route: str | None = None) -> None:
        """Fail if it sent a create call on this route, or on any."""
        self._expect_sent([call for call in self._creates if route in (None, call.path)], [])

    def expect_requests(self, *calls: str, repeats: bool = False) -> None:
        """Fail unless it sent exactly these, as `METHOD /path`, in this order. With `repeats`, a request may
        be tried again.
        """
        sent = {str(call): call for call in self.requests}.values() if repeats else self.requests
        self._expect_sent(list(sent), list(calls))

    def expect_success(self) -> None:
        """Fail unless it exited 0."""
        if self.code != 0:
            self._fail("did not succeed", "exit 0", f"exit {self.code}")

    def expect_error(self) -> None:
        """Fail if it exited 0."""
        if self.code == 0:
            self._fail("reported success", "an exit status other than 0", "exit 0")

    def expect_no_traceback(self) -> None:
        """Fail if it printed a traceback."""
        if "Traceback (most recent call last)" in self.stdout + self.stderr:
            self._fail("crashed", "an error message", "a traceback")

    def expect_no_leak(self) -> None:
        """Fail if it printed any part of a secret."""
        for stream, text in (("stdout", self.stdout), ("stderr", self.stderr)):
            expect_no_leak(self.secrets, f"the {stream} of `{self.command}`", text)

    def json(self) -> Any:
        """Its stdout as JSON. Fail if that does not parse."""
        try:
            return json.loads(self.stdout)
        except ValueError as error:
            self._fail(f"printed no parseable JSON ({error})", "only JSON on stdout", self.last_words)

    def _expect_sent(self, sent: list[RecordedRequest], expected: list[str]) -> None:
        if list(map(str, sent)) != expected:
            observed, wanted = (", then ".join(map(str, calls)) or "nothing" for calls in (sent, expected))
            self._fail(f"sent {observed}, where it should send {wanted}", wanted, observed)

    def _fail(self, what: str, expected: str, observed: str) -> NoReturn:
        message = f"`{self.command}` {what}. It exited {self.code} and printed: {self.last_words}"
        raise Failure(message, expected=expected, observed=observed)
