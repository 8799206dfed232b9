"""The serving kind `deployment`: one pod, behind a Service."""

from harness.core.cases.footprint import declares
from harness.core.support.nested import merged
from harness.kube.objects import Object
from harness.kube.operators.kubernetes.operator import DEPLOYMENT
from harness.kube.pods.cluster import Cluster
from harness.kube.serving.kind import Predictor, ServingKind, server_template


@declares(creates=["Deployment", "Service"])
class DeploymentKind(ServingKind):
    kind = DEPLOYMENT
    ready_condition = "Available"

    def manifest(self, cluster: Cluster, predictor: Predictor) -> Object:
        pod = server_template(cluster, predictor)
        deployment = cluster.render("model-deployment", predictor.name, predictor.queue_labels, pod=pod)
        return dict(merged(deployment, {"spec": {"replicas": predictor.replicas}}))
