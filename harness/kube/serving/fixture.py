"""Publishes linear models on the shared volume, and serves them."""

import json
import random
from functools import cached_property

from harness.core.capabilities import Need
from harness.core.cases.footprint import declares
from harness.core.cases.kinds import SERVING
from harness.kube.case.queueing import JobQueue
from harness.kube.pods.cluster import ClusterFixture
from harness.kube.pods.volume import SharedVolume
from harness.kube.serving.kind import PublishedModel, ServingKind
from harness.kube.serving.service import INSTANCES, ModelService


@declares(needs=[Need.PODS], creates=["ConfigMap", "Job as a timer"])
class Serving(ClusterFixture):
    """Serves models as the kind that the case runs on: its variant's, or else the target's first."""

    family: str | None = SERVING.name

    @cached_property
    def _kind(self) -> ServingKind:
        kind: ServingKind = SERVING.load(self._cluster.case.spec.kinds[SERVING.name])()
        return kind

    def publish(self, volume: SharedVolume, name: str, *, broken: bool = False) -> PublishedModel:
        """Write a model with random weights to the volume, which nothing could answer by without reading it.
        A `broken` one cannot be loaded.
        """
        bias, *weights = (random.randrange(-(10**6), 10**6) for _ in range(4))
        text = json.dumps({"weights": weights, "bias": bias})
        volume.agent.write(f"{name}/model.json", text[: len(text) // 2] if broken else text)
        answer = [bias + sum(w * x for w, x in zip(weights, row, strict=True)) for row in INSTANCES]
        return PublishedModel(volume.claim, f"{volume.folder}/{name}", answer)

    def deploy(
        self,
        volume: SharedVolume,
        model: PublishedModel,
        queue: JobQueue | None = None,
        priority: int | None = None,
        *,
        drains: bool = False,
    ) -> ModelService:
        """Create a service of the model, without waiting. With a `queue` its pods go through that, and with
        a `priority` too it is one replica that competes for an accelerator there. With `drains` it is two
        replicas, each of which finishes its replies before it stops.
        """
        return ModelService(self._cluster, self._kind, volume, model, queue, priority, drains)
