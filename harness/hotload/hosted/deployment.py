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
from harness.hotload.errors import Code, Refused, expect_refusal, says_nothing
from harness.hotload.hosted.publisher import BucketPublisher
from harness.hotload.hosted.service import DeploymentState, Load, Phase, Replica, Service, wait_ready
from harness.hotload.publishing import Published
from harness.hotload.weights import Weights

_TRIES = 5  # to send a second hot-load while a first is active


class HostedDeployment(Deployment):
    """A deployment of a hosted service, with its `id`, its replicas and its history of hot-loads."""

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
        self._grow = grow  # asks for one more replica; only a deployment that the case created has it
        case_run.on_failure.append(self._keep_evidence)

    def wait_ready(self) -> DeploymentState:
        """Wait until the API calls it ready. Fail at once if it has failed."""
        state = wait_ready("the deployment", self._state, self._deadline("hotload.ready"))
        self._replica_count = max(self._replica_count, state.fewest_replicas)
        return state

    def _new_load_id(self, published: Published) -> str:
        assert self._publisher
        return self._publisher.new_load_id(published)

    def _state(self) -> DeploymentState:
        return self._service.deployment(self.id)

    def _connect(self, seconds: float) -> Completions:
        state, deadline = self._state(), self._deadline("hotload.endpoint")
        origin = poll(
            "the gateway to have an endpoint", lambda: self._service.endpoint(state), bool, deadline
        )
        return Completions(self._service, str(origin), lambda: state.model, seconds)

    def wait_answering(self) -> Answer:
        """Wait for its first answer through the gateway."""

        def ask() -> Answer | ApiError:
            if isinstance(outcome := self.endpoint.try_asking(), ApiError) and outcome.status in OUR_MISTAKES:
                raise outcome
            return outcome

        deadline = self._deadline("hotload.endpoint")
        outcome = poll("the gateway to answer", ask, lambda outcome: isinstance(outcome, Answer), deadline)
        assert isinstance(outcome, Answer)
        return outcome

    def request_load(self, published: Published, *, id: str | None = None) -> None:
        """Only ask for a hot-load, for a case that judges the refusal. `id` repeats an earlier one's."""
        chosen = id or self._new_load_id(published)
        self._service.submit_load(chosen, self.id, published.snapshot, reset_cache=False)

    def start_load(self, published: Published, *, reset_cache: bool = False) -> Load:
        """Start a hot-load, and do not wait for it."""
        chosen = self._new_load_id(published)
        note(f"loading {published}", "hot-load", "begin")
        return self._service.start_load(chosen, self.id, published.snapshot, reset_cache=reset_cache)

    def wait_ended(self, load: Load) -> Load:
        """Wait until a hot-load has ended, in any way."""
        ended = poll(
            f"hot-load {load.id} to end",
            lambda: self._service.load(load.id),
            lambda seen: seen.phase is not Phase.ACTIVE,
            self._deadline("hotload.load"),
            describe=self._describe,
        )
        note(ended.words, "hot-load", "end")
        return ended

    def wait_completed(self, load: Load) -> Load:
        """Wait until a hot-load has ended, and fail unless it completed."""
        ended = self.wait_ended(load)
        if ended.phase is not Phase.COMPLETED:
            message = f"The hot-load of {ended.identity} ended {self._describe(ended)}"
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
            about_the_snapshot = refusal.kind in (Code.FAILED_PRECONDITION, Code.INVALID_ARGUMENT)
            if not about_the_snapshot or BUSY in refusal.words:
                raise
            note("refused", "hot-load", "end")
            return f"refused: {refusal.words}"
        if ended.phase is not Phase.FAILED:
            message = f"A snapshot whose checksums cannot match ended {self._describe(ended)}"
            raise Failure(message, expected=str(Phase.FAILED), observed=str(ended.phase))
        return self._describe(ended)

    def expect_on_every_replica(self, load: Load, published: Published) -> Load:
        """Fail unless the API lists every replica as ready on this snapshot."""
        expect("The snapshot chain", load.chain, published.chain)
        replicas, fewest = self.replicas(load), self._state().fewest_replicas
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

    def collide(self, first: Published, second: Published) -> tuple[Load, Refused]:
        """Send a second hot-load while a first is active, and give the first and the second's refusal. A
        first that ends too soon shows nothing, and is redone.
        """
        for _ in range(_TRIES):
            self.wait_ready()
            second_id = self._new_load_id(second)
            running = self.start_load(first)
            try:
                self.request_load(second, id=second_id)
            except Refused as refusal:
                if says_nothing(refusal):
                    raise
                # After a lost reply, `already_exists` means that the second was accepted.
                if refusal.kind is not Code.ALREADY_EXISTS:
                    return running, refusal
            earlier = self._service.load(running.id)
            later = next((load for load in self.history() if load.id == second_id), None)
            if later is None:
                raise Failure("The second hot-load was acknowledged, and is not in the deployment's history")
            if earlier.phase in (Phase.ACTIVE, Phase.CANCELED) or (
                earlier.finished and later.created and later.created < earlier.finished
            ):
                message = f"Hot-load {later.id} was accepted before {earlier.id} had ended"
                raise Failure(message, expected="a refusal", observed="both were accepted")
            note("the first ended before the second arrived", "hot-load")
            self.wait_ended(later)
        raise Inconclusive(f"In {_TRIES} tries the first hot-load ended before a second one could be sent.")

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
                terminal=lambda _: state.words if (state := self._state()).failed else None,
            )
        replicas = poll(
            f"every replica to be ready on {newest.identity}",
            lambda: self.replicas(newest),
            lambda replicas: all(one.ready and one.identity == newest.identity for one in replicas),
            self._deadline("hotload.ready"),
            describe=lambda _: self._describe(newest),
        )
        self._replica_count = record("replicas", len(replicas))
        self.wait_ready()

    def wait_silent(self) -> None:
        """After its deletion, wait until the gateway stops answering. Only a run of refusals counts, since
        one could be a passing fault.
        """
        poll(
            "the gateway to stop answering",
            lambda: for_each(conversations(4 * self._replica_count), self.endpoint.try_asking),
            _is_silence,
            self._deadline("hotload.gone"),
            describe=lambda outcomes: (
                f"it answers {next(o for o in outcomes if isinstance(o, Answer)).text!r}"
            ),
        )

    def history(self, page_size: int | None = None) -> list[Load]:
        """Its hot-loads, newest first, read in pages of this size."""
        return self._service.loads(self.id, page_size)

    def replicas(self, load: Load, page_size: int | None = None) -> list[Replica]:
        """The replicas that a hot-load lists, read in pages of this size."""
        return self._service.replicas(load.id, page_size)

    def _describe(self, load: Load) -> str:
        return "; ".join([load.words, *(f"{one.name}: {one.words}" for one in self.replicas(load))])

    def _keep_evidence(self) -> None:
        try:
            state, loads = self._state(), self.history()[:20]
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
