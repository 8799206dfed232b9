"""Publishes linear models on the shared volume, and deploys InferenceServices of them."""

import json
import random

from harness.core.capabilities import Need
from harness.core.cases.footprint import declares
from harness.kube.case.queueing import JobQueue
from harness.kube.operators.kserve.inference_service import INSTANCES, InferenceService, PublishedModel
from harness.kube.pods.cluster import ClusterFixture
from harness.kube.pods.volume import SharedVolume


@declares(needs=[Need.PODS, Need.KSERVE], creates=["ConfigMap", "InferenceService", "Job as a timer"])
class Serving(ClusterFixture):
    """Deploys InferenceServices, in KServe's Standard mode."""

    def publish(self, volume: SharedVolume, name: str, *, broken: bool = False) -> PublishedModel:
        """Write a model with random weights to the volume, which nothing could answer by without reading it.
        A `broken` one cannot be loaded.
        """
        bias, *weights = (random.randrange(-(10**6), 10**6) for _ in range(4))
        text = json.dumps({"weights": weights, "bias": bias})
        volume.agent.write(f"{name}/model.json", text[: len(text) // 2] if broken else text)
        answer = [bias + sum(w * x for w, x in zip(weights, row, strict=True)) for row in INSTANCES]
        return PublishedModel(f"pvc://{volume.claim}/{volume.folder}/{name}", answer)

    def deploy(
        self,
        volume: SharedVolume,
        model: PublishedModel,
        queue: JobQueue | None = None,
        priority: int | None = None,
    ) -> InferenceService:
        """Create an InferenceService of the model, without waiting. With a `queue` its pod goes through
        Kueue, and with a `priority` too it competes for an accelerator there.
        """
        return InferenceService(self._cluster, volume, model, queue, priority)
