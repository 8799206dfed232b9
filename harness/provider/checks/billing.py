"""The billing meter that a target may name."""

from harness.core.errors import Inconclusive
from harness.core.http import Api
from harness.provider.jobs import Jobs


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
