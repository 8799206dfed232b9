"""The serving kind `leaderworkerset`: one group, whose leader takes requests and whose worker computes."""

from dataclasses import replace

from harness.core.capabilities import Need
from harness.core.cases.footprint import declares
from harness.core.support.nested import merged
from harness.kube.objects import Object, label
from harness.kube.operators.lws.operator import LEADER_WORKER_SET
from harness.kube.pods.cluster import Cluster
from harness.kube.pods.pod import Pod
from harness.kube.serving.kind import Predictor, ServingKind, server_template

_GROUP_INDEX = "leaderworkerset.sigs.k8s.io/group-index"
_WORKER_INDEX = "leaderworkerset.sigs.k8s.io/worker-index"


@declares(needs=[Need.LWS], creates=["LeaderWorkerSet", "Service"])
class LeaderWorkerSetKind(ServingKind):
    kind = LEADER_WORKER_SET
    ready_condition = "Available"
    pods_per_replica = 2

    def manifest(self, cluster: Cluster, predictor: Predictor) -> Object:
        # With the accelerator on the worker alone, a leader always fits. Only its group can hold it back.
        leader = server_template(cluster, replace(predictor, accelerator={}), IN_GROUP="1")
        worker = server_template(cluster, predictor, IN_GROUP="1")
        values = {"size": self.pods_per_replica, "leader": leader, "worker": worker}
        return cluster.render("leader-worker-set", predictor.name, predictor.queue_labels, **values)

    def service(self, cluster: Cluster, name: str) -> Object:
        # The controller's own Service has every pod, ready or not.
        leaders: Object = merged(super().service(cluster, name), {"spec": {"selector": {_WORKER_INDEX: "0"}}})
        return leaders

    def is_surge(self, pod: Pod) -> bool:
        return label(pod.obj, _GROUP_INDEX) != "0"
