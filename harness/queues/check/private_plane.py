"""Judges a setup on a control plane that holds nothing else, and that is thrown away afterwards."""

from collections.abc import Callable
from contextlib import closing

from harness.core.errors import Failure, Inconclusive
from harness.core.target.cluster import ClusterSection
from harness.core.target.policy import Deadline
from harness.core.timeline import Timeline
from harness.kube.api.client import KubeClient
from harness.kube.case.observer import Observer
from harness.kube.inventory.objects import GroupKind
from harness.kube.objects import Object
from harness.kube.operator import routes_for
from harness.queues import rules
from harness.queues.check.judgement import SetupJudgement, by_the_rules, findings_of
from harness.queues.check.user_objects import UserObjects
from harness.queues.findings import Finding, unchecked
from harness.queues.model.setup import QueueSetup
from harness.queues.replay.replay import Replay, with_words
from harness.queues.replay.stage import ReplayStage

MOST_WORKLOADS = 2000
_LABEL = "mlconform.dev/replay"


def stage_on(client: KubeClient, observer: Observer, name: str = "mlconform-replay") -> ReplayStage:
    routes = routes_for(ClusterSection.model_construct(), client)
    client.send("POST", routes.path("Namespace"), {"metadata": {"name": name}})

    def create(version: str, kind: GroupKind, title: str, spec: Object) -> Object:
        metadata = {"name": title, "labels": {_LABEL: name}}
        body = {"apiVersion": version, "kind": kind.name, "metadata": metadata, "spec": spec}
        return client.send("POST", routes.path(kind.name, name), body)

    admit, quiet = Deadline("the private Kueue", 120), Deadline("a refusal", 3)
    return ReplayStage(client, routes, observer, name, f"{name}-", f"{_LABEL}={name}", create, admit, quiet)


def on_private_plane(
    setup: QueueSetup, assumed: list[Finding], client: KubeClient, release: str, say: Callable[[str], None]
) -> SetupJudgement:
    with closing(Observer(client, Timeline())) as observer:
        try:
            return _judge(setup, assumed, stage_on(client, observer), release, say)
        except Failure as error:  # a Kueue of our own that does not answer says nothing of the files
            raise Inconclusive(f"The private control plane could not judge. {error}") from None


def _judge(
    setup: QueueSetup, assumed: list[Finding], stage: ReplayStage, release: str, say: Callable[[str], None]
) -> SetupJudgement:
    ruled = findings_of(setup, *rules.FILES, *rules.AUDIT)
    say("Applying the files")
    user_objects = UserObjects(setup, stage, ruled + findings_of(setup, *rules.FORECAST))
    if not user_objects.apply():
        static = by_the_rules(setup, assumed)
        why = "It refuses part of the setup, so the rules alone judge the rest."
        found = [*with_words(static.found, user_objects.answers), *user_objects.findings]
        return SetupJudgement(setup, [*found, unchecked("What Kueue admits", why)], static.shares, release)
    user_objects.submit_work()
    say("Replaying the queues")
    replay = Replay(setup, stage, MOST_WORKLOADS)
    replay.answers |= user_objects.answers
    found = [
        *replay.make_copy(),
        *replay.jobs_not_admitted(),
        *replay.inference_evicted(),
        *replay.peaks_not_restored(),
    ]
    shares = replay.shares()
    found = [*assumed, *user_objects.findings, *found, *replay.gaps, *with_words(ruled, replay.answers)]
    return SetupJudgement(setup, found, shares, release)
