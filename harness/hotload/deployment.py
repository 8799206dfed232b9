"""A deployment as a case sees it: load weights, and prove by its answers which ones serve."""

import json
from collections.abc import Sequence
from functools import cached_property

from harness.core.errors import Failure, Inconclusive
from harness.core.http import ApiError
from harness.core.run import CaseRun
from harness.core.timeline import expect, note, record
from harness.core.waiting import poll
from harness.hotload.endpoint import Answer, Conversation, Endpoint, conversations, for_each
from harness.hotload.errors import Code, Refused, is_refusal, says_nothing
from harness.hotload.proof import expect_answers, expect_same_logprobs, tally, whose
from harness.hotload.publisher import Published, Publisher
from harness.hotload.service import DeploymentState, Load, Phase, Replica, Service
from harness.hotload.weights import Weights

BUSY = "already in progress"
_OUR_MISTAKES = (400, 401, 403, 422)  # the token, or a prompt that the model cannot take


class Deployment:
    def __init__(
        self,
        case_run: CaseRun,
        service: Service,
        id: str,
        publisher: Publisher | None,
        known: Sequence[Weights],
    ) -> None:
        self.id = id
        self.known = known
        self._case = case_run
        self._service = service
        self._publisher = publisher
        self._deadline = case_run.target.deadline
        self._replica_count = 1
        case_run.on_failure.append(self._keep_evidence)

    def wait_ready(self) -> DeploymentState:
        state = poll(
            "the deployment to be ready",
            lambda: self._service.deployment(self.id),
            lambda state: state.ready,
            self._deadline("hotload.ready"),
            hopeless=lambda state: state.words if state.failed else None,
            describe=lambda state: state.words,
        )
        self._replica_count = max(self._replica_count, state.fewest_replicas)
        return state

    @cached_property
    def endpoint(self) -> Endpoint:
        state, deadline = self._service.deployment(self.id), self._deadline("hotload.endpoint")
        origin = poll(
            "the gateway to have an endpoint", lambda: self._service.endpoint(state), bool, deadline
        )
        endpoint = Endpoint(self._service, str(origin), state.model)
        self._case.stack.callback(endpoint.close)
        return endpoint

    def wait_answering(self) -> Answer:
        def refusal_is_final(outcome: Answer | ApiError) -> None:
            if isinstance(outcome, ApiError) and outcome.status in _OUR_MISTAKES:
                raise outcome

        outcome = poll(
            "the gateway to answer",
            self.try_asking,
            lambda outcome: isinstance(outcome, Answer),
            self._deadline("hotload.endpoint"),
            hopeless=refusal_is_final,
        )
        assert isinstance(outcome, Answer)
        return outcome

    def try_asking(self, conversation: Conversation | None = None) -> Answer | ApiError:
        try:
            return self.endpoint.ask(conversation, retry=False)
        except ApiError as error:
            return error

    def new_load_id(self, published: Published) -> str:
        assert self._publisher
        return self._publisher.new_load_id(published)

    def request_load(self, published: Published, *, id: str | None = None) -> None:
        """Only the call, for a case that judges its refusal."""
        chosen = id or self.new_load_id(published)
        self._service.submit_load(chosen, self.id, published.snapshot, reset_cache=False)

    def start_load(self, published: Published, *, reset_cache: bool = False) -> Load:
        chosen = self.new_load_id(published)
        note(f"loading {published}", "hot-load", "begin")
        return self._service.start_load(chosen, self.id, published.snapshot, reset_cache=reset_cache)

    def wait_ended(self, load: Load) -> Load:
        ended = poll(
            f"hot-load {load.id} to end",
            lambda: self._service.load(load.id),
            lambda seen: seen.phase is not Phase.ACTIVE,
            self._deadline("hotload.load"),
            describe=self.describe,
        )
        note(ended.words, "hot-load", "end")
        return ended

    def wait_completed(self, load: Load) -> Load:
        ended = self.wait_ended(load)
        if ended.phase is not Phase.COMPLETED:
            message = f"The hot-load of {ended.identity} ended {self.describe(ended)}"
            raise Failure(message, expected=str(Phase.COMPLETED), observed=str(ended.phase))
        return ended

    def load(self, published: Published, *, reset_cache: bool = False) -> Load:
        """Hot-load a sound snapshot, which the platform must report on every replica."""
        self.wait_ready()
        try:
            started = self.start_load(published, reset_cache=reset_cache)
        except Refused as refusal:
            if says_nothing(refusal) or BUSY in refusal.words:
                raise
            raise Failure(f"A sound snapshot was refused. {refusal}", observed=refusal.words) from None
        return self.expect_on_every_replica(self.wait_completed(started), published)

    def load_unsound(self, published: Published) -> str:
        """Hot-load what no replica may accept. Returns the platform's words on refusing or failing it."""
        self.wait_ready()
        try:
            ended = self.wait_ended(self.start_load(published))
        except Refused as refusal:
            if (
                not is_refusal(refusal, Code.FAILED_PRECONDITION, Code.INVALID_ARGUMENT)
                or BUSY in refusal.words
            ):
                raise
            note("refused", "hot-load", "end")
            return f"refused: {refusal.words}"
        if ended.phase is not Phase.FAILED:
            message = f"A snapshot whose checksums cannot match ended {self.describe(ended)}"
            raise Failure(message, expected=str(Phase.FAILED), observed=str(ended.phase))
        return self.describe(ended)

    def expect_on_every_replica(self, load: Load, published: Published) -> Load:
        expect("The snapshot chain", load.chain, published.chain)
        replicas, fewest = self.replicas(load), self._service.deployment(self.id).fewest_replicas
        self._replica_count = record("replicas", max(self._replica_count, len(replicas)))
        if len(replicas) < fewest:
            message = f"The hot-load completed with {len(replicas)} replicas, of at least {fewest}"
            raise Failure(message, expected=fewest, observed=len(replicas))
        identity = published.snapshot.identity
        for replica in replicas:
            if not (replica.ready and replica.identity == identity):
                message = f"The hot-load completed, yet replica {replica.name} is {replica.words}"
                raise Failure(message, expected=f"ready on {identity}", observed=replica.words)
        return load

    def new_conversations(self) -> list[Conversation]:
        """Enough of them to reach every replica, though none can be addressed."""
        return conversations(self._service.settings.samples_per_replica * self._replica_count)

    def ask(self, among: Sequence[Conversation] | None = None, *, retry: bool = True) -> list[Answer]:
        endpoint = self.endpoint
        try:
            return for_each(among or self.new_conversations(), lambda one: endpoint.ask(one, retry=retry))
        except Refused as refusal:
            if not retry or refusal.status in (*_OUR_MISTAKES, 429):
                raise
            raise Failure(f"The endpoint does not answer. {refusal}", observed=refusal.words) from None

    def prove(
        self, weights: Weights, *, among: Sequence[Conversation] | None = None, like: Sequence[Answer] = ()
    ) -> list[Answer]:
        """Every answer is that of `weights`, and has the log-probabilities of the earlier ones in `like`."""
        answers = self.ask(among)
        note(tally([whose(answer, self.known) for answer in answers]), "answers")
        expect_answers(answers, weights, self.known)
        if like:
            expect_same_logprobs(answers, like, self._service.settings.logprob_tolerance)
        return answers

    def observe(self) -> str:
        """What serves now, with no judgement."""
        self.endpoint  # noqa: B018 - found once, before the threads start
        outcomes = for_each(conversations(4 * self._replica_count), self.try_asking)
        return tally(
            [
                whose(o, self.known) if isinstance(o, Answer) else f"HTTP {o.status or 'no reply'}"
                for o in outcomes
            ]
        )

    def wait_silent(self) -> None:
        """After deletion. Only a run of refusals counts, since one could be a passing fault."""
        self.endpoint  # noqa: B018 - found once, before the threads start
        poll(
            "the gateway to stop answering",
            lambda: for_each(conversations(4 * self._replica_count), self.try_asking),
            _is_silence,
            self._deadline("hotload.gone"),
            describe=lambda outcomes: (
                f"it answers {next(o for o in outcomes if isinstance(o, Answer)).text!r}"
            ),
        )

    def history(self, page_size: int | None = None) -> list[Load]:
        return self._service.loads(self.id, page_size)

    def replicas(self, load: Load, page_size: int | None = None) -> list[Replica]:
        return self._service.replicas(load.id, page_size)

    def refreshed(self, load: Load) -> Load:
        return self._service.load(load.id)

    def describe(self, load: Load) -> str:
        return "; ".join(
            [load.words, *(f"{replica.name}: {replica.words}" for replica in self.replicas(load))]
        )

    def _keep_evidence(self) -> None:
        try:
            state, loads = self._service.deployment(self.id), self.history()[:20]
        except Refused as refusal:
            if refusal.kind is Code.NOT_FOUND:
                return
            raise
        replicas = [vars(replica) for load in loads[:1] for replica in self.replicas(load)]
        evidence = {"deployment": state.raw, "hot_loads": [load.raw for load in loads], "replicas": replicas}
        self._case.attach(f"deployment-{self.id[:8]}.json", json.dumps(evidence, indent=2))


def _is_silence(outcomes: Sequence[Answer | ApiError]) -> bool:
    errors = [outcome for outcome in outcomes if isinstance(outcome, ApiError)]
    if len(errors) < len(outcomes):
        return False
    if all(error.status in (None, 401, 429) for error in errors):
        raise Inconclusive(f"Could not tell whether the deleted deployment still serves. {errors[0]}")
    return True
