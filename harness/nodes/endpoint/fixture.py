"""The `endpoint` fixture."""

import asyncio
from collections.abc import Mapping

from harness.core import Inconclusive, Need, declares
from harness.core.run import CaseRun
from harness.core.waiting import waiting_for
from harness.nodes.endpoint.driver import EndpointDriver, EndpointFacts
from harness.nodes.endpoint.figures import LoadFigures
from harness.nodes.endpoint.load import TimedReply, offer_load
from harness.nodes.endpoint.request import require_within_bound


@declares(needs=[Need.ENDPOINT])
class Endpoint:
    """The OpenAI-compatible API that the target's `endpoint` section names."""

    def __init__(self, case_run: CaseRun, drivers: Mapping[str, EndpointDriver]) -> None:
        self._settings, self._key = drivers["endpoint"].settings, drivers["endpoint"].key
        self._facts = EndpointFacts(**case_run.run.facts["endpoint"])

    def load(self) -> LoadFigures:
        """Send the target's rate of requests for its duration, and wait for every reply."""
        with waiting_for(f"the replies to {self._settings.requests} requests"):
            load = offer_load(self._settings, self._facts.model, self._key, self._check_warm_up)
            return LoadFigures(self._settings, *asyncio.run(load))

    def _check_warm_up(self, reply: TimedReply) -> None:
        # A gateway may serve more than it lists, and llama.cpp answers to any name. The reply tells which.
        if self._facts.unlisted and (reply.lost or reply.model != self._facts.model):
            outcome = reply.lost or f"a reply from {reply.model or 'a model with no name'}"
            raise Inconclusive(f"{self._facts.unlisted} The first request got {outcome}", code="bad_input")
        if reply.refused:
            raise Inconclusive(
                "The endpoint refused the first request, so no load was sent. "
                f"Check the target's `endpoint`: {reply.lost}"
            )
        require_within_bound(self._settings, reply.prompt_tokens)
