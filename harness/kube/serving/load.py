"""A steady load of streamed requests on a served model, from a pod and through its Service."""

import json

from harness.core.capabilities import Need
from harness.core.cases.footprint import declares
from harness.core.errors import Failure, Inconclusive
from harness.core.timeline import record
from harness.kube.case.placeholder import observation
from harness.kube.pods.cluster import Cluster, ClusterFixture
from harness.kube.pods.pod_helper import PodHelper
from harness.kube.pods.single import Pods
from harness.kube.pods.spec import Program
from harness.kube.serving.kind import PublishedModel
from harness.kube.serving.service import INSTANCES, ModelService

_RATE = 10  # a second; each reply streams for about a second
_AFTERWARDS = 10  # requests that must begin after a change, and get the right model's answer
_ON_STOPPING = (
    "A pod that is told to stop must get the time to finish its replies, and the Service must stop sending it "
    "new ones."
)


class SteadyLoad:
    """Ten streamed requests a second, which go on until the case ends."""

    def __init__(self, cluster: Cluster, sender: PodHelper, service: ModelService) -> None:
        self._cluster, self._sender, self._service = cluster, sender, service
        self._judged = 0

    @observation
    def expect_none_lost(self, model: PublishedModel) -> None:
        """The case fails unless every request since the last call got its whole reply, and those that begin
        now are answered by `model`. Records `requests_sent`.
        """
        now = self._sent()
        end = now + _AFTERWARDS
        every, last = self._tally(self._judged, end), self._tally(now, end)
        if lost := every["lost"]:
            how = "; ".join(f"{count}: {why}" for why, count in sorted(lost.items(), key=lambda one: -one[1]))
            message = f"{sum(lost.values())} of {end - self._judged} requests were lost ({how}). "
            message += _ON_STOPPING if self._judged else "No pod had been told to stop yet."
            raise Failure(f"{message}\n{self._service.describe()}", expected="none is lost", observed=how)
        if (answers := list(last["answers"])) != [json.dumps(model.answer)]:
            message = f"Afterwards the streams came from a model that answers {' or '.join(answers)}."
            raise Failure(message, expected=model.answer, observed=answers)
        self._judged = record("requests_sent", end)

    def _sent(self) -> int:
        if (count := self._sender.call("sent")) is None:
            raise Inconclusive("The load stopped, since the connection to its pod was cut.", code="watch_gap")
        return int(count)

    def _tally(self, first: int, end: int) -> dict[str, dict[str, int]]:
        def read() -> dict[str, dict[str, int]]:
            self._sent()
            return self._sender.call("tally", first, end) or {}

        deadline = self._cluster.deadline("payload")
        return self._cluster.observer.poll("the replies to end", read, bool, deadline, longest_pause=0.2)


@declares(needs=[Need.PODS], creates=["ConfigMap", "Pod"])
class Streams(ClusterFixture):
    """Offers load from inside the cluster, since the API server's proxy would bypass the Service."""

    def start(self, service: ModelService) -> SteadyLoad:
        """Begin a load on a service that is ready."""
        cluster = self._cluster
        pod = Pods(cluster).start("load", Program(helpers=["stream_load"]))
        sender = PodHelper(cluster, pod, "stream_load")
        body = {"stream": True, "messages": [{"role": "user", "content": json.dumps(INSTANCES)}]}
        patience = cluster.deadline("payload").seconds / 4
        sender.call("start", f"{service.url()}/v1/chat/completions", body, _RATE, patience)
        return SteadyLoad(cluster, sender, service)
