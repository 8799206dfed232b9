"""The target's `endpoint` section: its probe, and the load that C77 puts on it. It creates nothing."""

from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import replace

from harness.core.capabilities import Need, present, skipped, unknown
from harness.core.cases.catalog import CaseSpec
from harness.core.clients.http import Api, ApiError
from harness.core.driver import Driver, Findings, Found
from harness.core.errors import Inconclusive, Missing, Skip
from harness.core.ownership.ledger import LedgerEntry
from harness.core.run import CaseRun, Run
from harness.core.support.documents import nearest
from harness.core.support.nested import dig
from harness.core.target import Target
from harness.core.target.endpoint import EndpointSection
from harness.core.waiting import waiting_for
from harness.nodes.endpoint.figures import LoadFigures
from harness.nodes.endpoint.load import TimedReply, offer_load
from harness.nodes.endpoint.request import most_tokens, require_within_bound


def _key(target: Target) -> str | None:
    assert target.endpoint
    return target.secret(target.endpoint.key_env) if target.endpoint.key_env else None


def _unlisted(model: str, listed: Sequence[str]) -> str:
    if not listed or model in listed:
        return ""
    return f"endpoint.model is {model}, which the endpoint does not list. {nearest(model, listed)[:300]}"


def load_endpoint(case: CaseRun) -> LoadFigures:
    """Send the target's rate of requests for its duration, and wait for every reply."""
    settings, key = case.target.endpoint, _key(case.target)
    assert settings
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    model, listed = (case.run.facts["endpoint"][name] for name in ("model", "listed"))

    def check_warm_up(reply: TimedReply) -> None:
        # A gateway may serve more than it lists, and llama.cpp answers to any name. The reply tells which.
        if (slip := _unlisted(model, listed)) and (reply.lost or reply.model != model):
            outcome = reply.lost or f"a reply from {reply.model or 'a model with no name'}"
            raise Inconclusive(f"{slip} The first request got {outcome}", code="bad_input")
        if reply.refused:
            raise Inconclusive(
                "The endpoint refused the first request, so no load was sent. "
                f"Check the target's `endpoint`: {reply.lost}"
            )
        require_within_bound(settings, reply.prompt_tokens)

    with waiting_for(f"the replies to {settings.requests} requests"):
        replies, lag = offer_load(settings, model, headers, check_warm_up)
    return LoadFigures(settings, replies, lag)


class EndpointDriver(Driver):
    name = "endpoint"

    def scopes(self) -> set[str]:
        return set()

    def remove(self, entry: LedgerEntry) -> None:
        raise AssertionError("An endpoint holds nothing of ours")

    def find(self) -> Iterable[Found]:
        return ()

    def preview(self, case: CaseSpec, run: Run, *, server: bool) -> str:
        settings = self.target.endpoint
        assert settings
        return (
            f"# It sends one request, then {settings.requests} at {settings.rate:g} a second, to {settings.url}\n"
            f"# They use at most {(settings.requests + 1) * most_tokens(settings):,} tokens\n"
        )

    def probe(self, cases: Sequence[CaseSpec]) -> Findings:
        settings = self.target.endpoint
        assert settings
        found = Findings(identity={"endpoint": settings.url})
        try:
            require_within_bound(settings)
            listed = self._listed(settings)
            if not settings.model and len(listed) != 1:
                raise Skip(
                    Missing.NOT_CONFIGURED, f"The endpoint lists {len(listed)} models", "Set endpoint.model."
                )
        except Skip as skip:
            return replace(found, capabilities=[skipped(Need.ENDPOINT, skip)])
        except ApiError as error:
            return replace(found, capabilities=[unknown(Need.ENDPOINT, str(error))])
        model = settings.model or listed[0]
        return replace(
            found,
            capabilities=[present(Need.ENDPOINT, f"It answers, and the model is {model}")],
            facts={"endpoint": {"model": model, "listed": listed}},
            warnings=[slip] if (slip := _unlisted(model, listed)) else [],
        )

    def _listed(self, settings: EndpointSection) -> list[str]:
        key, seconds = _key(self.target), self.target.deadline("request").seconds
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
