"""The serving kind `inferenceservice`: one predictor, in Standard mode."""

from contextlib import suppress
from functools import cached_property

from harness.core.capabilities import Need
from harness.core.cases.footprint import declares
from harness.core.errors import Missing, Skip
from harness.core.support.nested import dig, merged
from harness.kube.case.placeholder import observation
from harness.kube.case.refusals import Rejected
from harness.kube.objects import Object
from harness.kube.operators.kserve.operator import INFERENCE_SERVICE, part_that_fits
from harness.kube.pods.cluster import Cluster
from harness.kube.pods.spec import Program
from harness.kube.serving.fixture import Serving
from harness.kube.serving.kind import Predictor, ServingKind

_USES_KSERVE = declares(needs=[Need.KSERVE], creates=["InferenceService"])


@observation
def _require_gated(cluster: Cluster, pod: Object) -> None:
    """Kueue knows no InferenceService, so only a dry run of a pod shows whether it would hold the predictor."""
    with suppress(Rejected):  # the predictor's own pod will meet those words
        if not dig(cluster.dry_run(pod, patient=True), "spec", "schedulingGates"):
            raise Skip(
                Missing.UNSUPPORTED,
                "Kueue does not gate a pod that names a queue, so the predictor would run outside its quota",
                "Add pod to Kueue's integrations.frameworks, "
                "and have its managedJobsNamespaceSelector take the run's namespace.",
            )


@_USES_KSERVE
class InferenceServiceKind(ServingKind):
    kind = INFERENCE_SERVICE
    ready_condition = "Ready"

    def manifest(self, cluster: Cluster, predictor: Predictor) -> Object:
        name, model = predictor.name, predictor.model
        env = {"STORAGE_URI": f"pvc://{model.claim}/{model.folder}", **predictor.variables}
        pod = cluster.pod_manifest(name, Program("serve", env=env, accelerator=predictor.accelerator))
        if predictor.queue_labels:
            pod = merged(pod, {"metadata": {"labels": predictor.queue_labels}})
            cluster.once("pods are gated", lambda: _require_gated(cluster, pod))
        return cluster.render(
            "inference-service", name, pod["metadata"]["labels"], pod=pod, replicas=predictor.replicas
        )

    def new_name(self, cluster: Cluster) -> str:
        return cluster.name(part_that_fits(cluster.namespace) or "p")

    def service_name(self, name: str) -> str:
        return f"{name}-predictor"

    def service(self, cluster: Cluster, name: str) -> None:
        return None


@_USES_KSERVE
class InferenceServices(Serving):
    """Serves models as InferenceServices, in KServe's Standard mode, whichever kinds the target lists."""

    family = None

    @cached_property
    def _kind(self) -> ServingKind:
        return InferenceServiceKind()
