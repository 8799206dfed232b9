"""The `hotload` fixture on a server that the user runs."""

from collections.abc import Sequence
from contextlib import closing
from functools import cached_property

from harness.core.errors import Failure, Inconclusive
from harness.core.run import CaseRun
from harness.core.timeline import note
from harness.core.waiting import waiting_for
from harness.hotload.answers.endpoint import Answer, Completions, Conversation
from harness.hotload.deployment import Deployment
from harness.hotload.engines.driver import EngineDriver
from harness.hotload.engines.engine import Engine, LoadRefused
from harness.hotload.engines.first_state import remember
from harness.hotload.engines.publisher import FolderPublisher
from harness.hotload.publishing import Published
from harness.hotload.session import Hotload
from harness.hotload.turns import wait_for_turn
from harness.hotload.weights import Weights


class EngineDeployment(Deployment):
    """The server itself, as one replica. Every swap clears its prompt cache, asked for or not."""

    def __init__(
        self, case_run: CaseRun, engine: Engine, publisher: FolderPublisher, known: Sequence[Weights]
    ) -> None:
        super().__init__(case_run, engine, known)
        self._engine = engine
        self._publisher = publisher

    def load(self, published: Published, *, reset_cache: bool = False) -> None:
        if words := self._rejection_of(published):
            raise Failure(f"A sound snapshot was refused. {words}", expected="loaded", observed=words)

    def load_unsound(self, published: Published) -> str:
        if words := self._rejection_of(published):
            return f"refused: {words}"
        raise Failure("A snapshot that is not whole was loaded", expected="refused", observed="loaded")

    def expect_refused(self, published: Published) -> None:
        self.load_unsound(published)

    def prove(
        self, weights: Weights, *, among: Sequence[Conversation] | None = None, like: Sequence[Answer] = ()
    ) -> list[Answer]:
        try:
            return super().prove(weights, among=among, like=like)
        except Failure as failure:
            if self._engine.doubt:
                raise Inconclusive(f"{self._engine.doubt} {failure}", code="premise") from None
            failure.args = (" ".join([f"{str(failure).rstrip('.')}.", *self._engine.caveats]),)
            raise

    def _connect(self, seconds: float) -> Completions:
        return Completions(self._engine, self._engine.scope, lambda: self._engine.model, seconds)

    def _rejection_of(self, published: Published) -> str | None:
        note(f"loading {published}", "hot-load", "begin")
        try:
            with waiting_for(f"{self._engine.title} to load {published}"):
                self._engine.swap(published.snapshot.identity, self._publisher.server_path(published))
        except LoadRefused as rejection:
            note("refused", "hot-load", "end")
            return str(rejection)
        note("loaded", "hot-load", "end")
        return None


class EngineHotload(Hotload):
    takes_deltas = False

    def __init__(self, case_run: CaseRun, driver: EngineDriver) -> None:
        super().__init__(case_run, lambda: driver.weights)
        self._driver = driver
        self._engine = case_run.stack.enter_context(closing(driver.connect(driver.adapters)))
        case_run.parts.discard("hotload")  # no stand-in has a part in this result

    @cached_property
    def publish(self) -> FolderPublisher:
        return FolderPublisher(self._case, self._driver, self._engine)

    def deployment(self) -> Deployment:
        deployment = EngineDeployment(self._case, self._engine, self.publish, self.weights)
        wait_for_turn(self._case, self._engine.scope)
        remember(self._case, self._engine, self._driver.folder, adapters=self._driver.adapters)
        note("ready", "deployment")
        return deployment
