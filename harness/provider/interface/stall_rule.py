"""The one stall rule, for every provider, after a submit and after a reattach alike."""

import time
from collections import defaultdict
from collections.abc import Callable

from harness.core.clients.http import ApiError
from harness.core.target.policy import Deadline
from harness.core.waiting import poll
from harness.provider.interface.calls import read_presigned
from harness.provider.interface.contract import (
    Cause,
    Heartbeat,
    JobProgress,
    OnProgress,
    PollResult,
    State,
    Status,
)
from harness.provider.interface.spec import JobSpec, Limits

_ENDINGS = {State.COMPLETED: None, State.FAILED: Cause.JOB_FAILED, State.ENDED: Cause.JOB_PREEMPTED}


def read_heartbeat(spec: JobSpec) -> Heartbeat | None:
    written = read_presigned(spec.heartbeat_url, spec.limits)
    return Heartbeat(**written) if written else None


class StallRule:
    """Counts, on the client's clock alone, how long a job has shown nothing new.

    Time in each waiting state adds up, so that a worker that flaps between two cannot wait for ever.
    """

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._spent: dict[State | Heartbeat, float] = defaultdict(float)
        self._last: tuple[State | Heartbeat, float] | None = None

    def _limit(self, seen: State | Heartbeat) -> Deadline:
        limits = self._limits
        if isinstance(seen, Heartbeat):
            return limits.stall
        waits = {
            State.QUEUED: limits.queued,
            State.THROTTLED: limits.throttled,
            State.UNHEALTHY: limits.unhealthy,
        }
        return waits.get(seen, limits.setup)

    def passed(self, progress: JobProgress, asked: float, answered: float) -> Deadline | None:
        """The limit that the job has now overrun, given when this reading was asked for and answered."""
        seen = progress.heartbeat or progress.state
        limit = self._limit(seen)
        if self._last and self._last[0] == seen:
            # A long gap between readings may be an outage that silenced the job too.
            self._spent[seen] += min(asked - self._last[1], limit.seconds / 3)
            self._last = (seen, asked)
        else:
            self._last = (seen, answered)
        return limit if self._spent[seen] >= limit.seconds else None


def watch(read_status: Callable[[], Status], spec: JobSpec, on_progress: OnProgress) -> PollResult:
    rule = StallRule(spec.limits)

    def follow() -> PollResult | JobProgress:
        asked = time.monotonic()
        try:
            status = read_status()
            progress = JobProgress(status.state, status.words, read_heartbeat(spec))
        except ApiError as error:
            if error.code == "credentials":
                raise
            return PollResult(Cause.POLL_ERROR, str(error))
        answered = time.monotonic()
        on_progress(progress)
        if status.state in _ENDINGS:
            return PollResult(_ENDINGS[status.state], status.words, status.output)
        if limit := rule.passed(progress, asked, answered):
            what = "No new heartbeat" if progress.heartbeat else "No first heartbeat"
            detail = f"{what} for {limit}. The provider says: {status.words}"
            return PollResult(Cause.STALLED, detail, limit=limit.key)
        return progress

    pause = min(5, spec.limits.stall.seconds / 10)
    ended = poll(
        "the job to end",
        follow,
        lambda seen: isinstance(seen, PollResult),
        spec.limits.job,
        longest_pause=pause,
    )
    assert isinstance(ended, PollResult)
    return ended
