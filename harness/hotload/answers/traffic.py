"""Steady requests across a swap. None is retried, so every drop shows."""

import statistics
import threading
import time
from dataclasses import dataclass
from typing import Self

from harness.core.clients.http import ApiError
from harness.core.errors import Failure, Inconclusive
from harness.core.target.policy import Deadline
from harness.core.waiting import Overdue, poll
from harness.hotload.answers.endpoint import Answer
from harness.hotload.answers.proof import expect_answers
from harness.hotload.deployment import Deployment
from harness.hotload.weights import Weights

_CLIENTS = 3
_PACE = 0.02


@dataclass(frozen=True)
class Exchange:
    """One request, with its times on the monotonic clock, and its `Answer` or its error."""

    sent: float
    ended: float
    outcome: Answer | ApiError

    @property
    def seconds(self) -> float:
        """How long it took."""
        return self.ended - self.sent


class Traffic:
    """Steady requests across a swap. None is retried, so every drop shows."""

    def __init__(self, deployment: Deployment, deadline: Deadline) -> None:
        self.exchanges: list[Exchange] = []
        self._endpoint, self._known = deployment.endpoint, deployment.known
        self._deadline = deadline
        self._stop = threading.Event()
        self._broken: Exception | None = None
        self._clients = [
            threading.Thread(target=self._keep_asking, args=[n == 0], daemon=True) for n in range(_CLIENTS)
        ]
        self._enough = len(deployment.new_conversations())
        self._swap_began = self._swap_ended = float("inf")

    def __enter__(self) -> Self:
        for client in self._clients:
            client.start()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._stop.set()
        for client in self._clients if kind is None else []:
            client.join()

    def begin_swap(self) -> None:
        """Call it before the hot-load. It returns once requests flow. If some fail already, that is an error,
        since a later drop would prove nothing.
        """
        self._wait_for(2 * _CLIENTS, since=0)
        self._swap_began = time.monotonic()
        if errors := self._errors():
            raise Inconclusive(f"Requests failed before any hot-load began. {errors[0]}")

    def end_swap(self) -> None:
        """Call it after the hot-load. It returns once enough further requests to reach every replica have
        ended.
        """
        self._swap_ended = time.monotonic()
        self._wait_for(self._enough, since=self._swap_ended)

    @property
    def during_swap(self) -> list[Exchange]:
        """The requests that were in flight at some time between those two calls."""
        return [one for one in self.exchanges if one.ended > self._swap_began and one.sent < self._swap_ended]

    @property
    def pause(self) -> float:
        """How much longer the slowest request of the swap took than a usual one."""
        usual = statistics.median(one.seconds for one in self.exchanges if one.ended <= self._swap_began)
        return round(max(0.0, max(one.seconds for one in self.during_swap) - usual), 3)

    def expect_none_dropped(self) -> None:
        """Fail if any request failed."""
        errors = self._errors()
        if dropped := [error for error in errors if error.status not in (401, 403, 429)]:
            message = f"{len(dropped)} of {len(self.exchanges)} requests failed. The first: {dropped[0]}"
            raise Failure(message, expected="0 failed requests", observed=len(dropped))
        if errors:
            raise errors[0]
        if not self.during_swap:
            raise Inconclusive("No request was in flight during the hot-load.")

    def expect_after_swap(self, weights: Weights) -> None:
        """Fail unless every request that was sent after the swap got the answer of these weights."""
        later = [one.outcome for one in self.exchanges if one.sent >= self._swap_ended]
        expect_answers([outcome for outcome in later if isinstance(outcome, Answer)], weights, self._known)

    def _errors(self) -> list[ApiError]:
        return [one.outcome for one in list(self.exchanges) if isinstance(one.outcome, ApiError)]

    def _wait_for(self, count: int, since: float) -> None:
        def ended() -> int:
            if self._broken:
                raise self._broken
            return sum(one.sent >= since for one in list(self.exchanges))

        try:
            poll(f"{count} requests to end", ended, lambda seen: seen >= count, self._deadline)
        except Overdue as overdue:
            if not self._errors():
                raise Inconclusive(str(overdue)) from None

    def _keep_asking(self, eager: bool) -> None:
        """An `eager` client never rests after an answer, so that even the shortest swap meets a request."""
        try:
            outcome: Answer | ApiError | None = None
            while not self._stop.wait(0 if eager and isinstance(outcome, Answer) else _PACE):
                sent = time.monotonic()
                outcome = self._endpoint.try_asking()
                self.exchanges.append(Exchange(sent, time.monotonic(), outcome))
        except Exception as error:
            self._broken = error
