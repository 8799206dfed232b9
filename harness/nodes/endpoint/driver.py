"""The target's `endpoint` section: its probe, and the load that C77 puts on it. It creates nothing."""

from collections.abc import Iterable, Sequence
from contextlib import closing

from harness.core.capabilities import Capability, Need, absent, present, unknown
from harness.core.cases.catalog import CaseSpec
from harness.core.clients.http import Api, ApiError
from harness.core.driver import Driver, Findings, Found
from harness.core.errors import Missing
from harness.core.ownership.ledger import Thing
from harness.core.run import CaseRun, Run
from harness.core.support.nested import dig
from harness.core.target import Target
from harness.core.waiting import waiting_for
from harness.nodes.endpoint.figures import LoadFigures
from harness.nodes.endpoint.load import offer_load


def _key(target: Target) -> str | None:
    assert target.endpoint
    return target.secret(target.endpoint.key_env) if target.endpoint.key_env else None


def load_endpoint(case: CaseRun) -> LoadFigures:
    """Send the target's rate of requests for its duration, and wait for every reply."""
    settings, key = case.target.endpoint, _key(case.target)
    assert settings
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    with waiting_for(f"the replies to {settings.requests} requests"):
        replies, lag = offer_load(settings, case.run.facts["endpoint"]["model"], headers)
    return LoadFigures(settings, replies, lag)


class EndpointDriver(Driver):
    name = "endpoint"

    def scopes(self) -> set[str]:
        return set()

    def remove(self, thing: Thing) -> None:
        raise AssertionError("An endpoint holds nothing of ours")

    def find(self) -> Iterable[Found]:
        return ()

    def preview(self, case: CaseSpec, run: Run, *, server: bool) -> str:
        settings = self.target.endpoint
        assert settings
        return f"# It sends one request, then {settings.requests} at {settings.rate:g} a second, to {settings.url}\n"

    def probe(self, cases: Sequence[CaseSpec]) -> Findings:
        assert self.target.endpoint
        found, model = self._model()
        identity = {"endpoint": self.target.endpoint.url}
        return Findings([found], identity=identity, facts={"endpoint": {"model": model}})

    def _model(self) -> tuple[Capability, str | None]:
        settings, key = self.target.endpoint, _key(self.target)
        assert settings
        if settings.key_env and not key:
            evidence = f"{settings.key_env} is not set"
            return absent(
                Need.ENDPOINT, evidence, "Put the endpoint's key in it.", Missing.NO_CREDENTIALS
            ), None
        try:
            with closing(
                Api(settings.url, key, timeout=self.target.deadline("request").seconds, attempts=3)
            ) as api:
                listed = [dig(one, "id") for one in dig(api.call("GET", "models"), "data", default=[])]
        except ApiError as error:
            if not (settings.model and error.status in (404, 405)):  # a gateway need not list its models
                return unknown(Need.ENDPOINT, str(error)), None
            listed = []
        if not settings.model and len(listed) != 1:
            evidence = f"The endpoint lists {len(listed)} models"
            return absent(Need.ENDPOINT, evidence, "Set endpoint.model.", Missing.NOT_CONFIGURED), None
        model = settings.model or listed[0]
        return present(Need.ENDPOINT, f"It answers, and the model is {model}"), model
