"""A copy of the user's PyTorchJob or MPIJob."""

from copy import deepcopy

from harness.core.support.nested import dig, merged
from harness.kube.inventory.restarts import Gap, pytorch_job_gap
from harness.kube.inventory.schema import COUNT
from harness.kube.objects import Object
from harness.kube.operators.kubeflow.operator import MPI_JOB, PYTORCH_JOB
from harness.kube.own.copy import TEMPLATE, OwnCopy, PodGroup
from harness.kube.training.kind import JobRequest

_REPLICAS = {"*": {"replicas": COUNT, "template!": TEMPLATE}}


class _ReplicasCopy(OwnCopy):
    field: str

    def replicas(self) -> list[tuple[str, Object]]:
        """The workers come last."""
        return sorted((name.lower(), one) for name, one in self.spec[self.field].items() if one)

    def manifests(self, request: JobRequest) -> list[Object]:
        # Its operator would replace a pod that ran out of time.
        ours = dict.fromkeys(("suspend", "managedBy", "ttlSecondsAfterFinished", "schedulingPolicy"))
        ours |= {"activeDeadlineSeconds": max(1, int(request.cluster.lifetime))}
        self.spec["runPolicy"] = merged(self.spec.get("runPolicy"), ours)
        return super().manifests(request)


class PyTorchJobCopy(_ReplicasCopy):
    kind, field = PYTORCH_JOB, "pytorchReplicaSpecs"
    schema = {f"{field}!": _REPLICAS, "runPolicy": {}, "elasticPolicy": {}}

    def groups(self) -> list[PodGroup]:
        return [
            PodGroup(
                name,
                one["template"],
                dig(one, "replicas", default=1),
                container="pytorch",
                counted_in=[(one, "replicas")],
            )
            for name, one in self.replicas()
        ]

    def resize(self, nodes: int) -> None:
        replicas = self.spec[self.field]
        if replicas.get("Master") and nodes == 1:
            replicas.pop("Worker", None)
        elif replicas.get("Master") and not replicas.get("Worker"):
            replicas["Worker"] = deepcopy(replicas["Master"])
        super().resize(nodes)

    def manifests(self, request: JobRequest) -> list[Object]:
        if elastic := self.spec.get("elasticPolicy"):  # no autoscaler may add workers
            self.spec["elasticPolicy"] = merged(
                elastic, {"minReplicas": self.size, "maxReplicas": self.size, "metrics": None}
            )
        return super().manifests(request)

    def restart_gap(self) -> Gap | None:
        return pytorch_job_gap(self.spec)


class MpiJobCopy(_ReplicasCopy):
    kind, field = MPI_JOB, "mpiReplicaSpecs"
    schema = {f"{field}!": _REPLICAS, "runPolicy": {}}

    def groups(self) -> list[PodGroup]:
        return [
            PodGroup(
                name,
                one["template"],
                dig(one, "replicas", default=1),
                trains=name == "worker" or bool(self.spec.get("runLauncherAsWorker")),
                leads=name == "launcher",
                counted_in=[(one, "replicas")],
            )
            for name, one in self.replicas()
        ]

    def restart_gap(self) -> Gap | None:
        return None
