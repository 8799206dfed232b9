"""Judges a setup on a control plane that holds nothing else, and that is thrown away afterwards."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager

from harness.core.errors import Failure, Inconclusive
from harness.core.target.cluster import ClusterSection
from harness.core.target.policy import Deadline
from harness.core.timeline import Timeline
from harness.kube.case.observer import Observer
from harness.kube.inventory.objects import GroupKind
from harness.kube.objects import Object
from harness.kube.operator import routes_for
from harness.queues import rules
from harness.queues.check.answers import Answer, Questioning
from harness.queues.check.overruling import overruled
from harness.queues.findings import Finding, failure, unchecked
from harness.queues.model import kinds
from harness.queues.model.setup import QueueSetup
from harness.queues.model.shares import Share, share_of
from harness.queues.plane.applying import LAG_SECONDS
from harness.queues.plane.programs import Programs
from harness.queues.plane.server import STAND_IN, Server
from harness.queues.replay.replay import Replay, is_about_preemption, with_words
from harness.queues.replay.stage import ReplayStage
from harness.queues.rule_ids import RuleId
from harness.queues.rules.judgement import SetupJudgement, findings_of
from harness.queues.rules.outcomes import Outcome

MOST_WORKLOADS = 2000
# Each queue's share is measured against all the others, so the cost grows as the square.
MOST_QUEUES_MEASURED = 4
_REPLAY = "mlconform-replay"


def on_private_plane(
    setup: QueueSetup, assumed: list[Finding], programs: Programs, say: Callable[[str], None]
) -> SetupJudgement:
    """`programs` have been launched for this setup."""
    ruled, forecast = findings_of(setup, *rules.FILES, *rules.AUDIT), findings_of(setup, *rules.FORECAST)
    shares, inventory = [share_of(setup, queue) for queue in setup.queues.values()], setup.inventory
    with closing(Server(programs, say)) as server:
        questioning = Questioning(setup, server, [*ruled, *forecast])
        runs, refusals = questioning.start()
        found = [*assumed, *_of_configuration(setup, refusals, ruled)]
        ruled = list(with_words(ruled, {setup.settings.obj: "; ".join(refusals)}))
        if not runs:
            why = "It does not start with this Configuration, so the rules alone judge the rest."
            found += [unchecked("What Kueue admits", why), *ruled, *forecast]
            return SetupJudgement(setup, found, shares, programs.kueue_version)
        answers, applier = questioning.ask(), questioning.applier
        outcomes = {
            one: answer.outcome
            for one, answer in answers.items()
            if _is_final(answer) and one.job.obj not in applier.refused
        }
        if not applier.absent.isdisjoint(inventory.of(*kinds.QUEUE_KINDS)):
            why = "The server refuses part of their setup, so the rules alone judge them."
            found.append(unchecked("What Kueue admits in some queues", why))
        elif _needs_a_replay(setup):
            say("Replaying the queues")
            with _replay_on(setup, server) as replay:
                found += _replayed(setup, replay, shares)
            answers |= {
                one: _of_template(replay.answers[one]) for one in setup.workloads if one in replay.answers
            }
            ruled = list(with_words(ruled, replay.answers))
            forecast = [one for one in forecast if not is_about_preemption(one)]
    found += overruled(setup, ruled, forecast, answers, applier.refused, questioning.inactive)
    return SetupJudgement(setup, found, shares, programs.kueue_version, outcomes)


def _is_final(answer: Answer) -> bool:
    """Of an admitted job whose pods were not tried, and of one that was not settled, the rules may know more."""
    return answer.placed if answer.outcome == Outcome.ADMITTED else answer.outcome != Outcome.UNSETTLED


def _of_template(words: str) -> Answer:
    return Answer(Outcome.NEVER, "A job of it is not admitted.", words) if words else Answer(Outcome.ADMITTED)


def _of_configuration(
    setup: QueueSetup, refusals: Sequence[str], ruled: Sequence[Finding]
) -> Iterator[Finding]:
    obj, problem = setup.settings.obj, f"Kueue {setup.release.minor} does not start with it."
    for words in refusals:
        if not obj:
            raise Inconclusive(f"The private Kueue does not start: {words}")
        if not setup.release_is_exact:
            yield unchecked("Part of Kueue's Configuration", f"{problem} It says: {words}", obj.at())
        elif not any(obj in one.stops for one in ruled):
            fix = "Change the setting that it names."
            yield failure(obj.at(), problem, fix, words, rule=RuleId.BAD_CONFIGURATION, said=True)


def _needs_a_replay(setup: QueueSetup) -> bool:
    has_templates = any(one.job.is_template for one in setup.workloads)
    return has_templates or bool(setup.inference_queues) or len(setup.queues) <= MOST_QUEUES_MEASURED


def _replayed(setup: QueueSetup, replay: Replay, shares: list[Share]) -> list[Finding]:
    found = [
        *replay.make_copy(),
        *replay.try_in_idle_cohort(one for one in setup.workloads if one.job.is_template),
        *replay.inference_evicted(),
        *replay.peaks_not_restored(),
    ]
    if len(setup.queues) <= MOST_QUEUES_MEASURED:
        shares[:] = replay.shares()
    return [*found, *replay.gaps]


@contextmanager
def _replay_on(setup: QueueSetup, server: Server) -> Iterator[Replay]:
    client = server.client
    routes = routes_for(ClusterSection.model_construct(), client)
    server.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": _REPLAY}})

    def create(version: str, kind: GroupKind, name: str, spec: Object) -> Object:
        metadata = {"name": name, "labels": {STAND_IN: _REPLAY}}
        body = {"apiVersion": version, "kind": kind.name, "metadata": metadata, "spec": spec}
        return client.send("POST", server.collection(kind.name, _REPLAY, version), body)

    deadlines = Deadline("the private Kueue", 120), Deadline("a refusal", LAG_SECONDS)
    with closing(Observer(client, Timeline())) as observer:
        selector = f"{STAND_IN}={_REPLAY}"
        stage = ReplayStage(client, routes, observer, _REPLAY, f"{_REPLAY}-", selector, create, *deadlines)
        try:
            yield Replay(setup, stage, MOST_WORKLOADS)
        except Failure as error:  # a Kueue of our own that does not answer says nothing of the files
            raise Inconclusive(f"The private control plane could not judge. {error}") from None
