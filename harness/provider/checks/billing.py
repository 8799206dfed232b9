"""What a resource has cost, by the provider's billing API and by the meter that a target may name."""

import time
from collections.abc import Callable
from contextlib import suppress

from harness.core.clients.http import Api, ApiError
from harness.core.errors import Failure, Inconclusive
from harness.core.target.policy import Deadline
from harness.core.waiting import Overdue, poll
from harness.provider.interface.contract import PostedBill, PostsBills
from harness.provider.jobs import GpuJob, Jobs

# Prices are quoted to a cent or a tenth of one, and time is billed by the second begun.
_QUOTE_TOLERANCE = 1.02
_SECOND_BEGUN = 1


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


class RentalBill:
    def __init__(self, jobs: Jobs, job: GpuJob) -> None:
        self._jobs, self._job, self._meter = jobs, job, BillingMeter.of(jobs)
        self._deadline = jobs.case_run.target.deadline
        self._api = jobs.provider if isinstance(jobs.provider, PostsBills) else None
        self.has_api = self._api is not None
        self.why_unread = "The provider has no billing API"
        self._usd, self._changes = 0.0, list[float]()

    def _posted(self) -> PostedBill | None:
        try:
            return self._api.bill(self._job.handle) if self._api else None
        except ApiError as error:  # a key may well rent and not read bills
            self._api, self.why_unread = None, f"The billing API gave no answer ({error})"
            return None

    def read(self) -> float:
        """Dollars so far."""
        if self._meter:
            usd = self._meter.usd(self._job.handle.resource_name)
        else:
            usd = posted.usd if (posted := self._posted()) else self._usd
        if usd != self._usd:
            self._usd = usd
            self._changes.append(time.monotonic())
        return usd

    def _wait(self, what: str, read: Callable[[], object], deadline: Deadline, why_not: str) -> bool:
        if self._api:
            self.why_unread = f"{why_not} within {deadline}"
            with suppress(Overdue):
                poll(what, read, lambda seen: seen or not self._api, deadline)
                return self._api is not None
        return False

    def keeps_up(self) -> bool:
        """Whether the bill follows the running resource. One that is posted hourly stands still anyway."""

        def has_grown_twice() -> bool:
            self.read()
            return len(self._changes) > 2

        silence, why_not = self._deadline("provider.silence"), "The provider's bill did not grow twice"
        return bool(self._meter) or self._wait("the bill to grow", has_grown_twice, silence, why_not)

    def wait_still(self) -> float:
        """The final bill. It may first catch up, by as long as the resource was held."""
        stop, silence = self._deadline("provider.stop"), self._deadline("provider.silence")
        if self._meter:
            self._meter.check_knows(self._job.handle.resource_name)
        late = time.monotonic() + stop.seconds + (0 if self._meter else self._job.ledger_entry.held_seconds)

        def still_for() -> float:
            asked, before = time.monotonic(), self._usd
            if self.read() != before and asked > late:
                raise Failure(f"The bill still grows after {stop}", expected=before, observed=self._usd)
            if not (self._meter or self._api):
                raise Inconclusive(f"{self.why_unread}.", code="api")
            return asked - self._changes[-1]

        poll(
            "the bill to stand still",
            still_for,
            lambda still: still >= silence.seconds,
            self._job.spec.limits.job,
        )
        return self._usd

    def wait_posted(self) -> PostedBill | None:
        """The provider's own bill, if there is one to hold against a live quote."""
        if self._jobs.rate.static_as_of and not self._job.handle.usd_per_hour:
            self.why_unread = "The provider gave no live quote"
            return None
        why_not, deadline = "The provider posted no charge for it", self._deadline("provider.bill")
        return (
            self._posted() if self._wait("a charge to be posted", self._posted, deadline, why_not) else None
        )

    @property
    def quoted_per_hour(self) -> float:
        return self._job.handle.usd_per_hour or self._jobs.rate.usd_per_hour
