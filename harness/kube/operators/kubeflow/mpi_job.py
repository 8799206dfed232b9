"""The job kind `mpijob`: a launcher whose `mpirun` starts one rank on each worker, over SSH."""

from dataclasses import replace
from typing import TYPE_CHECKING

from harness.core.capabilities import Need
from harness.core.cases.footprint import declares
from harness.core.support.nested import merged
from harness.core.target.cluster import ClusterSection
from harness.kube.objects import Object
from harness.kube.operators.kubeflow.keys import KubeflowKeys
from harness.kube.operators.kubeflow.operator import MPI_JOB
from harness.kube.operators.kubeflow.replicas import replica_spec
from harness.kube.pods.spec import Program, sizes
from harness.kube.training.kind import JobKind, JobRequest

if TYPE_CHECKING:
    from harness.kube.own.copy import Original, OwnCopy

_LONGEST_NAME = 54
_ADD_USER = 'echo "mlconform:x:$(id -u):$(id -g)::/tmp:/bin/sh" > /users/passwd'


def _for_ssh(pod: Object) -> Object:
    """SSH serves only a user who is in /etc/passwd, and a site may assign any id."""
    spec = pod["spec"]
    main, *others = spec["containers"]
    requests, limits = sizes(torch=False)
    add_user = {
        "name": "add-user",
        "image": main["image"],
        "command": ["sh", "-c", _ADD_USER],
        "resources": {"requests": requests, "limits": limits},
        "securityContext": main.get("securityContext", {}),
        "volumeMounts": [{"name": "users", "mountPath": "/users"}],
    }
    passwd = {"name": "users", "mountPath": "/etc/passwd", "subPath": "passwd", "readOnly": True}
    additions = {
        "initContainers": [*spec.get("initContainers", []), add_user],
        "containers": [main | {"volumeMounts": [*main["volumeMounts"], passwd]}, *others],
        "volumes": [*spec["volumes"], {"name": "users", "emptyDir": {}}],
    }
    return pod | {"spec": {"automountServiceAccountToken": False} | spec | additions}


@declares(needs=[Need.MPI_OPERATOR], creates=["MPIJob"])
@declares(when=["set_suspended"], changes=["MPIJob"])
class MpiJobKind(JobKind):
    kind, launched = MPI_JOB, True

    def image(self, settings: ClusterSection) -> str:
        return settings.of(KubeflowKeys).mpi.image

    def render(self, request: JobRequest) -> Object:
        work = request.work
        command = ["python3", "-u", "-m", "payload.mpi_job", "worker", work.module]
        worker = request.rank_pod(command=command, helpers=[*work.helpers, "mpi_job"])
        launcher = request.helper_pod(
            Program("mpi_job", ["launcher"], image=work.image, node_selector=work.node_selector)
        )
        return request.render(
            "mpi-job",
            lifetime=max(1, int(request.cluster.lifetime)),
            launcher=replica_spec(_for_ssh(launcher)),
            workers=replica_spec(_for_ssh(worker), request.nodes),
        )

    def copy_of(self, original: "Original") -> "OwnCopy":
        from harness.kube.operators.kubeflow.own_copy import MpiJobCopy

        return MpiJobCopy(original)

    def malformed(self, request: JobRequest) -> tuple[Object, str]:
        return merged(self.render(request), {"spec": {"mpiImplementation": "None"}}), "mpiImplementation"

    def rejected(self, request: JobRequest) -> Object:
        return self.render(replace(request, name=f"{request.name}-too-long-".ljust(_LONGEST_NAME + 2, "x")))

    def is_rejected(self, job: Object, warnings: str) -> bool:
        return "ValidationError" in warnings
