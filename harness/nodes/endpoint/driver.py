"""The target's `endpoint` section: its probe and its preview. It creates nothing."""

from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, replace

from harness.core.capabilities import Need, present, skipped, unknown
from harness.core.cases.catalog import CaseSpec
from harness.core.clients.http import Api, ApiError
from harness.core.driver import Driver, Findings, Found
from harness.core.errors import Missing, Skip
from harness.core.ownership.ledger import LedgerEntry
from harness.core.run import Run
from harness.core.support.documents import nearest
from harness.core.support.nested import dig
from harness.core.target import Target
from harness.nodes.endpoint.request import most_tokens, require_within_bound


@dataclass(frozen=True)
class EndpointFacts:
    model: str
    unlisted: str  # the warning, if the endpoint lists only other models


class EndpointDriver(Driver):
    name = "endpoint"

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        assert target.endpoint
        self.settings = target.endpoint

    @property
    def key(self) -> str | None:
        return self.target.secret(self.settings.key_env) if self.settings.key_env else None

    def scopes(self) -> set[str]:
        return set()

    def remove(self, entry: LedgerEntry) -> None:
        raise AssertionError("An endpoint holds nothing of ours")

    def find(self) -> Iterable[Found]:
        return ()

    def preview(self, case: CaseSpec, run: Run, *, server: bool) -> str:
        settings = self.settings
        return (
            f"# It sends one request, then {settings.requests} at {settings.rate:g} a second, to {settings.url}\n"
            f"# They use at most {(settings.requests + 1) * most_tokens(settings):,} tokens\n"
        )

    def probe(self, cases: Sequence[CaseSpec]) -> Findings:
        settings = self.settings
        found = Findings(identity={"endpoint": settings.url})
        try:
            require_within_bound(settings)
            listed = self._listed()
            if not settings.model and len(listed) != 1:
                raise Skip(
                    Missing.NOT_CONFIGURED, f"The endpoint lists {len(listed)} models", "Set endpoint.model."
                )
        except Skip as skip:
            return replace(found, capabilities=[skipped(Need.ENDPOINT, skip)])
        except ApiError as error:
            return replace(found, capabilities=[unknown(Need.ENDPOINT, str(error))])
        model, unlisted = settings.model or listed[0], ""
        if listed and model not in listed:
            hint = nearest(model, listed)[:300]
            unlisted = f"endpoint.model is {model}, which the endpoint does not list. {hint}"
            found.warnings.append(unlisted)
        found.facts[self.name] = asdict(EndpointFacts(model, unlisted))
        return replace(found, capabilities=[present(Need.ENDPOINT, f"It answers, and the model is {model}")])

    def _listed(self) -> list[str]:
        settings, key, seconds = self.settings, self.key, self.target.deadline("request").seconds
        if settings.key_env and not key:
            raise Skip(
                Missing.NO_CREDENTIALS, f"{settings.key_env} is not set", "Put the endpoint's key in it."
            )
        try:
            with closing(Api(settings.url, key, timeout=seconds, attempts=3)) as api:
                return [str(dig(one, "id")) for one in dig(api.call("GET", "models"), "data", default=[])]
        except ApiError as error:
            if settings.model and error.status in (404, 405):  # a gateway need not list its models
                return []
            raise
