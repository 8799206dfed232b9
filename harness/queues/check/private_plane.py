"""Judges a setup on a control plane that holds nothing else, and that is thrown away afterwards."""

from collections.abc import Callable
from contextlib import closing

from harness.core.errors import Failure, Inconclusive
from harness.core.target.cluster import ClusterSection
from harness.core.target.policy import Deadline
from harness.core.timeline import Timeline
from harness.kube.api.client import KubeClient
from harness.kube.case.observer import Observer
from harness.kube.inventory.items import ObjectKind
from harness.kube.objects import Object
from harness.kube.operator import routes_for
from harness.queues import rules
from harness.queues.check.judgement import SetupJudgement, by_the_rules, findings_of
from harness.queues.check.originals import Originals
from harness.queues.findings import Finding, unchecked
from harness.queues.replay.replay import Replay, with_words
from harness.queues.replay.stage import ReplayStage
from harness.queues.setup.model import QueueSetup

MOST_WORKLOADS = 2000
_LABEL = "mlconform.dev/replay"


def stage_on(client: KubeClient, observer: Observer, name: str = "mlconform-replay") -> ReplayStage:
    routes = routes_for(ClusterSection.model_construct(), client)
    client.send("POST", routes.path("Namespace"), {"metadata": {"name": name}})

    def create(version: str, kind: ObjectKind, title: str, spec: Object) -> Object:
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
        except Failure as failure:  # a Kueue of our own that does not answer says nothing of the files
            raise Inconclusive(f"The private control plane could not judge. {failure}") from None


def _judge(
    setup: QueueSetup, assumed: list[Finding], stage: ReplayStage, release: str, say: Callable[[str], None]
) -> SetupJudgement:
    ruled = findings_of(setup, *rules.FILES, *rules.AUDIT)
    say("Applying the files")
    originals = Originals(setup, stage, ruled + findings_of(setup, *rules.FORECAST))
    if not originals.apply():
        static = by_the_rules(setup, assumed)
        gap = unchecked(
            "What Kueue admits", "It refuses part of the setup, so the rules alone judge the rest."
        )
        return SetupJudgement(
            setup,
            [*with_words(static.found, originals.answers), *originals.findings, gap],
            static.shares,
            release,
        )
    originals.submit_work()
    say("Replaying the queues")
    replay = Replay(setup, stage, MOST_WORKLOADS)
    replay.answers |= originals.answers
    found = [
        *replay.make_copy(),
        *replay.shapes_not_admitted(),
        *replay.inference_evicted(),
        *replay.peaks_not_restored(),
    ]
    shares = replay.shares()
    found = [*assumed, *originals.findings, *found, *replay.gaps, *with_words(ruled, replay.answers)]
    return SetupJudgement(setup, found, shares, release)
