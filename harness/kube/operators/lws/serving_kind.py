"""The serving kind `leaderworkerset`: groups whose leader takes requests and whose worker computes."""

from dataclasses import replace

from harness.core.capabilities import Need
from harness.core.cases.footprint import declares
from harness.core.support.nested import merged
from harness.kube.objects import Object, label
from harness.kube.operators.lws.operator import LEADER_WORKER_SET
from harness.kube.pods.cluster import Cluster
from harness.kube.serving.kind import Predictor, ServingKind, server_template

_WORKER_INDEX = "leaderworkerset.sigs.k8s.io/worker-index"


@declares(needs=[Need.LWS], creates=["LeaderWorkerSet", "Service"])
class LeaderWorkerSetKind(ServingKind):
    kind = LEADER_WORKER_SET
    ready_condition = "Available"
    pods_per_replica = 2
    replicas_to_roll = 2  # it stops a group before it starts that group's successor

    def manifest(self, cluster: Cluster, predictor: Predictor) -> Object:
        # With the accelerator on the worker alone, a leader always fits. Only its group can hold it back.
        leader = server_template(cluster, replace(predictor, accelerator={}), IN_GROUP="1")
        worker = server_template(cluster, predictor, IN_GROUP="1")
        values = {
            "replicas": predictor.replicas,
            "size": self.pods_per_replica,
            "leader": leader,
            "worker": worker,
        }
        return cluster.render("leader-worker-set", predictor.name, predictor.queue_labels, **values)

    def takes_requests(self, pod: Object) -> bool:
        return label(pod, _WORKER_INDEX) == "0"

    def service(self, cluster: Cluster, name: str) -> Object:
        # The controller's own Service has every pod, ready or not.
        leaders: Object = merged(super().service(cluster, name), {"spec": {"selector": {_WORKER_INDEX: "0"}}})
        return leaders
