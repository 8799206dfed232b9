"""A deployment of a hosted service: its hot-loads, its replicas and its history."""

import json
from collections.abc import Callable, Sequence

from harness.core.clients.http import ApiError
from harness.core.errors import Failure, Inconclusive
from harness.core.run import CaseRun
from harness.core.timeline import assumed, expect, not_checked, note, record
from harness.core.waiting import poll
from harness.hotload.answers.endpoint import Answer, Completions, conversations, for_each
from harness.hotload.deployment import BUSY, OUR_MISTAKES, Deployment
from harness.hotload.errors import Code, Refused, expect_refusal, is_refusal, says_nothing
from harness.hotload.hosted.publisher import BucketPublisher
from harness.hotload.hosted.service import DeploymentState, Load, Phase, Replica, Service
from harness.hotload.publishing import Published
from harness.hotload.weights import Weights


class HostedDeployment(Deployment):
    """`grow` asks for one more replica. Only a deployment that the case created has it."""

    def __init__(
        self,
        case_run: CaseRun,
        service: Service,
        id: str,
        publisher: BucketPublisher | None,
        known: Sequence[Weights],
        grow: Callable[[], None] | None = None,
    ) -> None:
        super().__init__(case_run, service, known)
        self.id = id
        self._service = service
        self._publisher = publisher
        self._grow = grow
        case_run.on_failure.append(self._keep_evidence)

    def wait_ready(self) -> DeploymentState:
        state = poll(
            "the deployment to be ready",
            lambda: self._service.deployment(self.id),
            lambda state: state.ready,
            self._deadline("hotload.ready"),
            terminal=lambda state: state.words if state.failed else None,
            describe=lambda state: state.words,
        )
        self._replica_count = max(self._replica_count, state.fewest_replicas)
        return state

    def _connect(self, seconds: float) -> Completions:
        state, deadline = self._service.deployment(self.id), self._deadline("hotload.endpoint")
        origin = poll(
            "the gateway to have an endpoint", lambda: self._service.endpoint(state), bool, deadline
        )
        return Completions(self._service, str(origin), lambda: state.model, seconds)

    def wait_answering(self) -> Answer:
        def refusal_is_final(outcome: Answer | ApiError) -> None:
            if isinstance(outcome, ApiError) and outcome.status in OUR_MISTAKES:
                raise outcome

        outcome = poll(
            "the gateway to answer",
            self.try_asking,
            lambda outcome: isinstance(outcome, Answer),
            self._deadline("hotload.endpoint"),
            terminal=refusal_is_final,
        )
        assert isinstance(outcome, Answer)
        return outcome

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
        self.wait_ready()
        try:
            started = self.start_load(published, reset_cache=reset_cache)
        except Refused as refusal:
            if says_nothing(refusal) or BUSY in refusal.words:
                raise
            raise Failure(f"A sound snapshot was refused. {refusal}", observed=refusal.words) from None
        return self.expect_on_every_replica(self.wait_completed(started), published)

    def load_unsound(self, published: Published) -> str:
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

    def expect_refused(self, published: Published) -> None:
        self.wait_ready()  # or it could be refused for that
        expect_refusal("Its hot-load", lambda: self.request_load(published), Code.FAILED_PRECONDITION)

    def expect_no_load_since(self, published: Published) -> None:
        newest = [load.identity for load in self.history()[:1]]
        expect("The newest hot-load", newest, [published.snapshot.identity])

    def may_add_replica(self) -> bool:
        wanted = self._service.settings.add_replica
        if wanted and self._grow is None:
            not_checked("A replica added later", "The harness resizes only a deployment that it created.")
        return wanted and self._grow is not None

    def add_replica(self) -> None:
        assert self._grow
        self.wait_ready()
        newest = self.history()[0]
        before = len(self.replicas(newest))
        self._grow()
        note("a replica is added", "deployment")
        with assumed("the newest hot-load lists replicas that join after it"):
            poll(
                f"hot-load {newest.id} to list more than {before} replicas",
                lambda: len(self.replicas(newest)),
                lambda count: count > before,
                self._deadline("hotload.ready"),
                terminal=lambda _: (
                    state.words if (state := self._service.deployment(self.id)).failed else None
                ),
            )
        replicas = poll(
            f"every replica to be ready on {newest.identity}",
            lambda: self.replicas(newest),
            lambda replicas: all(one.ready and one.identity == newest.identity for one in replicas),
            self._deadline("hotload.ready"),
            describe=lambda _: self.describe(newest),
        )
        self._replica_count = record("replicas", len(replicas))
        self.wait_ready()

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
