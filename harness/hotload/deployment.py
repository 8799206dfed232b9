"""A deployment as a case sees it: load weights, and prove by its answers which ones serve."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import closing
from functools import cached_property

from harness.core.errors import Failure
from harness.core.run import CaseRun
from harness.core.timeline import note
from harness.hotload.answers.endpoint import Answer, Completions, Conversation, conversations, for_each
from harness.hotload.answers.proof import expect_answers, expect_same_logprobs, tally, whose
from harness.hotload.errors import Refused
from harness.hotload.publishing import Published
from harness.hotload.vendor import HotloadVendor
from harness.hotload.weights import Weights

BUSY = "already in progress"
OUR_MISTAKES = (400, 401, 403, 422)  # the token, or a prompt that the model cannot take


class Deployment(ABC):
    """What serves the weights. A case loads snapshots into it, and proves by its answers which ones serve."""

    def __init__(self, case_run: CaseRun, vendor: HotloadVendor, known: Sequence[Weights]) -> None:
        self.known = known
        self._case = case_run
        self._vendor = vendor
        self._deadline = case_run.target.deadline
        self._replica_count = 1

    @abstractmethod
    def load(self, published: Published, *, reset_cache: bool = False) -> object:
        """Hot-load a sound snapshot, which the platform must report on every replica."""

    @abstractmethod
    def load_unsound(self, published: Published) -> str:
        """Hot-load what no replica may accept. Returns the platform's words on refusing or failing it."""

    @abstractmethod
    def expect_refused(self, published: Published) -> None:
        """Fail unless this snapshot's hot-load is refused as it is asked for."""

    def expect_no_load_since(self, published: Published) -> None:  # noqa: B027 - optional
        """Where the platform keeps a history, its newest hot-load must be this one."""

    def may_add_replica(self) -> bool:
        """Whether the target allows `add_replica`, and this deployment can grow."""
        return False

    def add_replica(self) -> None:
        """Add a replica, and wait until the platform reports it ready. Ask `may_add_replica` first."""
        raise NotImplementedError

    @abstractmethod
    def _connect(self, seconds: float) -> Completions:
        """The endpoint, with this long to wait for an answer."""

    @cached_property
    def endpoint(self) -> Completions:
        seconds = self._deadline("hotload.answer").seconds
        return self._case.stack.enter_context(closing(self._connect(seconds)))

    def new_conversations(self) -> list[Conversation]:
        """Ids of new conversations: enough to reach every replica, though none can be addressed."""
        return conversations(self._vendor.settings.samples_per_replica * self._replica_count)

    def separate_conversations(self) -> list[Conversation]:
        """As many new conversations as can have a prompt cache of their own."""
        return self.new_conversations() if self._vendor.separates_conversations else conversations(1)

    def ask(self, among: Sequence[Conversation] | None = None, *, retry: bool = True) -> list[Answer]:
        """Ask `hotload.prompt` once in each of these conversations, or in new ones."""
        endpoint = self.endpoint
        try:
            return for_each(among or self.new_conversations(), lambda one: endpoint.ask(one, retry=retry))
        except Refused as refusal:
            if not retry or refusal.status in (*OUR_MISTAKES, 429):
                raise
            raise Failure(f"The endpoint does not answer. {refusal}", observed=refusal.words) from None

    def prove(
        self, weights: Weights, *, among: Sequence[Conversation] | None = None, like: Sequence[Answer] = ()
    ) -> list[Answer]:
        """Ask, and fail unless every answer is that of `weights`, with the log-probabilities of the earlier
        answers in `like`.
        """
        answers = self.ask(among)
        note(tally([whose(answer, self.known) for answer in answers]), "answers")
        expect_answers(answers, weights, self.known)
        if like:
            expect_same_logprobs(answers, like, self._vendor.settings.logprob_tolerance)
        return answers

    def observe(self) -> str:
        """What serves now, with no judgement. A paused replica may never answer, so this does not wait long."""
        with closing(self._connect(self._deadline("request").seconds)) as impatient:
            outcomes = for_each(conversations(4 * self._replica_count), impatient.try_asking)
        return tally([whose(outcome, self.known) for outcome in outcomes])
