"""A deployment as a case sees it: load weights, and prove by its answers which ones serve."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import closing
from functools import cached_property

from harness.core.clients.http import ApiError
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
        """Its hot-load must be refused as it is asked for."""

    def expect_no_load_since(self, published: Published) -> None:  # noqa: B027 - optional
        """Where the platform keeps a history, its newest hot-load must be this one."""

    def may_add_replica(self) -> bool:
        return False

    def add_replica(self) -> None:
        """Returns once the platform reports the new replica ready. Ask `may_add_replica` first."""
        raise NotImplementedError

    @abstractmethod
    def _connect(self, seconds: float) -> Completions:
        """The endpoint, with this long to wait for an answer."""

    @cached_property
    def endpoint(self) -> Completions:
        return self._case.stack.enter_context(
            closing(self._connect(self._deadline("hotload.answer").seconds))
        )

    def try_asking(self, conversation: Conversation | None = None) -> Answer | ApiError:
        return _outcome(self.endpoint, conversation)

    def new_conversations(self) -> list[Conversation]:
        """Enough of them to reach every replica, though none can be addressed."""
        return conversations(self._vendor.settings.samples_per_replica * self._replica_count)

    def separate_conversations(self) -> list[Conversation]:
        """As many of those as have a prompt cache of their own."""
        return self.new_conversations() if self._vendor.separates_conversations else conversations(1)

    def ask(self, among: Sequence[Conversation] | None = None, *, retry: bool = True) -> list[Answer]:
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
        """Every answer is that of `weights`, and has the log-probabilities of the earlier ones in `like`."""
        answers = self.ask(among)
        note(tally([whose(answer, self.known) for answer in answers]), "answers")
        expect_answers(answers, weights, self.known)
        if like:
            expect_same_logprobs(answers, like, self._vendor.settings.logprob_tolerance)
        return answers

    def observe(self) -> str:
        """What serves now, with no judgement. A paused replica may never answer, so this does not wait long."""
        with closing(self._connect(self._deadline("request").seconds)) as impatient:
            outcomes = for_each(conversations(4 * self._replica_count), lambda one: _outcome(impatient, one))
        return tally(
            [
                whose(o, self.known) if isinstance(o, Answer) else f"HTTP {o.status or 'no reply'}"
                for o in outcomes
            ]
        )


def _outcome(endpoint: Completions, conversation: Conversation | None) -> Answer | ApiError:
    try:
        return endpoint.ask(conversation, retry=False)
    except ApiError as error:
        return error
