"""The kinds, probes and permissions of Kubeflow's training operator and MPI operator."""

from collections.abc import Iterator

from harness.core.capabilities import Capability, Need
from harness.core.cases.catalog import CaseSpec
from harness.core.target.cluster import ClusterSection
from harness.kube.api.discovery import Kind
from harness.kube.api.rights import FOLLOW
from harness.kube.inspection import Controller, Inspection
from harness.kube.operator import Grant, Operator
from harness.kube.operators.kubeflow.keys import KubeflowKeys

GROUP = "kubeflow.org"
_TRAINING = Controller("training-operator", "PyTorchJob", labelled=["training-operator"], named="operator")
_MPI = Controller("mpi-operator", "MPIJob", labelled=["mpi-operator"], named="operator")
_SUSPEND = ("spec", "runPolicy", "suspend")
PYTORCH_JOB = Kind(
    "PyTorchJob",
    GROUP,
    "pytorchjobs",
    version="v1",
    wave=0,
    dependants=("Pod",),
    marks=(("Service", "training.kubeflow.org/job-name"),),
    integration=f"{GROUP}/pytorchjob",
    suspend=_SUSPEND,
)
MPI_JOB = Kind(
    "MPIJob",
    GROUP,
    "mpijobs",
    version="v2beta1",  # the training operator has an older MPIJob, at v1
    wave=0,
    dependants=("Pod",),
    marks=tuple((kind, "app") for kind in ("Job", "Service", "ConfigMap", "Secret")),
    integration=f"{GROUP}/mpijob",
    suspend=_SUSPEND,
)


def _training_operator(inspection: Inspection) -> Capability:
    """Kubeflow's training operator is installed, and is not seen to be dead."""
    return inspection.installed(Need.TRAINING_OPERATOR, _TRAINING, "PyTorchJob")


def _mpi_operator(inspection: Inspection) -> Capability:
    """Kubeflow's MPI operator is installed, and is not seen to be dead."""
    return inspection.installed(Need.MPI_OPERATOR, _MPI, "MPIJob")


def _grants(case: CaseSpec, settings: ClusterSection) -> Iterator[Grant]:
    for job in (PYTORCH_JOB, MPI_JOB):
        if job.name in case.creates:
            # No printed role lists Secrets, which would show everybody's.
            yield from (Grant(kind, FOLLOW, optional=True) for kind, _ in job.marks if kind != "Secret")


OPERATOR = Operator(
    keys=KubeflowKeys,
    kinds=[PYTORCH_JOB, MPI_JOB],
    speaks=lambda settings: {GROUP: ["v1", "v2beta1"]},
    controllers=[_TRAINING, _MPI],
    probes={Need.TRAINING_OPERATOR: _training_operator, Need.MPI_OPERATOR: _mpi_operator},
    grants=_grants,
)
