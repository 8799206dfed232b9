"""What a resource has cost, by the provider's billing API and by the meter that a target may name."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from harness.core.clients.http import Api, ApiError
from harness.core.errors import Failure, Inconclusive
from harness.core.target.policy import Deadline
from harness.core.timeline import not_checked
from harness.core.waiting import Overdue, poll
from harness.provider.interface.contract import PostedBill, PostsBills
from harness.provider.jobs import GpuJob, Jobs

# Prices are quoted to a cent or a tenth of one, and time is billed by the second begun.
_QUOTE_TOLERANCE = 1.02
_SECOND_BEGUN = 1
# A bill that holds less than this of what is known to be due has more to come. A quote may be a little high.
_NEARLY_ALL = 0.9


class BillingMeter:
    def __init__(self, url: str, timeout: float) -> None:
        self._url = url
        self._api = Api(url, None, timeout=timeout)

    @classmethod
    def of(cls, jobs: Jobs) -> "BillingMeter | None":
        url = jobs.settings.meter_url
        return cls(url, jobs.case_run.target.deadline("request").seconds) if url else None

    def usd(self, name: str) -> float:
        """What the resource has cost so far."""
        return float(self._api.call("GET", self._url, params={"name": name})["usd"])

    def check_knows(self, name: str) -> None:
        """A bill that never grew proves nothing by standing still."""
        if self.usd(name) <= 0:
            raise Inconclusive(f"The meter at {self._url} has billed nothing for {name}.", code="premise")


def check_against_quote(bill: PostedBill, quoted_per_hour: float, held_seconds: float) -> None:
    """A bill that lags is short, never long, so this holds whenever it is read."""
    most_per_hour = quoted_per_hour * _QUOTE_TOLERANCE
    if (bill.gpu_usd_per_hour or 0) > most_per_hour + bill.rounding:
        message = f"The GPU is billed at ${bill.gpu_usd_per_hour}/h, and was quoted at ${quoted_per_hour}/h"
        raise Failure(message, expected=quoted_per_hour, observed=bill.gpu_usd_per_hour)
    most = most_per_hour * (held_seconds + _SECOND_BEGUN) / 3600 + bill.rounding
    if bill.gpu_usd > most:
        raise Failure(
            f"${bill.gpu_usd:.5f} is billed for the GPU. It was held for at most {held_seconds:.0f} s, "
            f"which at the quoted ${quoted_per_hour}/h is at most ${most:.5f}",
            expected=f"at most {most:.5f}",
            observed=bill.gpu_usd,
        )


@dataclass
class RunningTotal:
    usd: float = 0
    changes: int = 0
    changed_at: float = 0

    def take(self, usd: float) -> None:
        if usd != self.usd:
            self.usd, self.changes, self.changed_at = usd, self.changes + 1, time.monotonic()


class RentalBill:
    def __init__(self, jobs: Jobs, job: GpuJob) -> None:
        self._jobs, self._job, self._meter = jobs, job, BillingMeter.of(jobs)
        self._api = jobs.provider if isinstance(jobs.provider, PostsBills) else None
        self.why_unread = "The provider has no billing API"
        self._posted: PostedBill | None = None
        self._billed = RunningTotal()
        self._total = RunningTotal() if self._meter else self._billed
        # The least that a whole bill comes to. Only a meter, or a bill that kept up, tells it.
        self._due: float | None = None

    def read(self) -> float:
        """Dollars so far, by the meter if there is one."""
        try:
            self._posted = (self._api and self._api.bill(self._job.handle)) or self._posted
        except ApiError as error:  # a key may well rent and not read bills
            self._api, self.why_unread = None, f"The billing API gave no answer ({error})"
        self._billed.take(self._posted.usd if self._posted else 0)
        if self._meter:
            self._total.take(self._meter.usd(self._job.handle.resource_name))
        return self._total.usd

    def _wait(self, what: str, holds: Callable[[], object], deadline: Deadline, why_not: str) -> bool:
        if self._api:
            self.why_unread = f"{why_not} within {deadline}"
            with suppress(Overdue):
                poll(what, self.read, lambda _: holds() or not self._api, deadline)
                return self._api is not None
        return False

    def keeps_up(self) -> bool:
        """Whether the bill follows the running resource. One that is posted hourly stands still anyway."""
        if self._meter:
            return True
        first, began = self.read(), time.monotonic()
        silence, why_not = self._jobs.deadline("silence"), "The provider's bill did not grow twice"
        if kept_up := self._wait("the bill to grow", lambda: self._billed.changes > 2, silence, why_not):
            self._due = first + _NEARLY_ALL * self.quoted_per_hour * (time.monotonic() - began) / 3600
        return kept_up

    def wait_still(self) -> float:
        """The final bill. It may first catch up, by as long as the resource was held."""
        stop, silence = self._jobs.deadline("stop"), self._jobs.deadline("silence")
        if self._meter:
            self._meter.check_knows(self._job.handle.resource_name)
        late = time.monotonic() + stop.seconds + (0 if self._meter else self._job.rental.held_seconds)

        def still_for() -> float:
            asked, before = time.monotonic(), self._total.usd
            if self.read() != before and asked > late:
                raise Failure(f"The bill still grows after {stop}", expected=before, observed=self._total.usd)
            if not (self._meter or self._api):
                raise Inconclusive(f"{self.why_unread}.", code="api")
            return asked - self._total.changed_at

        poll(
            "the bill to stand still",
            still_for,
            lambda still: still >= silence.seconds,
            self._job.spec.limits.job,
        )
        if self._meter:
            self._due = self._total.usd / _QUOTE_TOLERANCE
        elif not self._is_whole():
            not_checked("Billing ends", f"{self._why_unsettled()}.")
        return self._total.usd

    def wait_conclusive(self) -> PostedBill | None:
        """The provider's own bill, once it has settled or is above a live quote already."""
        if self._jobs.rate.static_as_of and not self._job.handle.usd_per_hour:
            self.why_unread = "The provider gave no live quote"
            return None
        deadline, silence = self._jobs.deadline("bill"), self._jobs.deadline("silence")
        if not self._wait("a charge to be posted", lambda: self._posted, deadline, "No charge was posted"):
            return None

        def is_conclusive() -> bool:
            still = time.monotonic() - self._billed.changed_at >= silence.seconds
            return self._is_too_high() or (still and self._is_whole())

        patience = replace(deadline, seconds=0 if self._due is None else deadline.seconds + silence.seconds)
        if self._wait("the bill to settle", is_conclusive, patience, ""):
            return self._posted
        if self._api:
            self.why_unread = self._why_unsettled()
        return None

    def _is_whole(self) -> bool:
        posted, due = self._posted, self._due
        return posted is not None and due is not None and posted.usd + 2 * posted.rounding >= due

    def _is_too_high(self) -> bool:
        assert self._posted
        try:
            check_against_quote(self._posted, self.quoted_per_hour, self._job.rental.held_seconds)
        except Failure:
            return True
        return False

    def _why_unsettled(self) -> str:
        if self._due is None:
            why = "it did not follow the running resource, and the target gives the provider no meter_url"
        elif self._is_whole():
            why = "it is still growing"
        else:
            why = f"at least ${self._due:.5f} is due"
        return f"The bill of ${self._billed.usd:.5f} may be posted only in part: {why}"

    @property
    def quoted_per_hour(self) -> float:
        return self._job.handle.usd_per_hour or self._jobs.rate.usd_per_hour
