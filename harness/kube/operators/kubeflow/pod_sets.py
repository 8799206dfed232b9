"""The pods that Kueue counts for an MPIJob, and for a PyTorchJob and the training operator's other kinds."""

from collections.abc import Iterator, Sequence

from harness.core.support.documents import nearest
from harness.kube.inventory.builtin_jobs import stands_alone
from harness.kube.inventory.jobs import Flaw, GenericJob, JobReader, PodSet, count_at, if_true, pods_of
from harness.kube.inventory.objects import FieldRef, GroupKind, Inventory, KubeObject
from harness.kube.inventory.schema import TEXT, validate

GROUP = "kubeflow.org"
# The field that holds each kind's replicas, and their types in Kueue's order.
_KINDS = {
    "PyTorchJob": ("pytorchReplicaSpecs", ("Master", "Worker")),
    "MPIJob": ("mpiReplicaSpecs", ("Launcher", "Worker")),
    "TFJob": ("tfReplicaSpecs", ("Chief", "Master", "PS", "Worker", "Evaluator")),
    "XGBoostJob": ("xgbReplicaSpecs", ("Master", "Worker")),
    "PaddleJob": ("paddleReplicaSpecs", ("Master", "Worker")),
    "JAXJob": ("jaxReplicaSpecs", ("Worker",)),
}
# The training operator's webhook demands a container of this name in each pod.
_MAIN = {
    "PyTorchJob": "pytorch",
    "TFJob": "tensorflow",
    "XGBoostJob": "xgboost",
    "PaddleJob": "paddle",
    "JAXJob": "jax",
}


def replica_pods(kind: str, spec: FieldRef) -> list[PodSet]:
    field, types = _KINDS[kind]
    written = validate(spec.at(field), {"*": {}}) or {}
    each = (spec.at(field, name) for name in types if written.get(name) is not None)
    return [
        pods_of(str(one.key[-1]).lower(), count_at(one.at("replicas")), one.at("template")) for one in each
    ]


def _of_replicas(kind: str, pod_sets: Sequence[PodSet]) -> Iterator[Flaw]:
    for pods in pod_sets:
        names, main = [one.get("name") for one in pods.spec.get("containers", ())], _MAIN.get(kind)
        if main and names and main not in names:
            problem = f"The training operator refuses a {kind} whose pods have no container named {main}."
            yield Flaw(pods.ref.at("containers", 0, "name"), problem, f"Set it to {main}.", "its operator")
        is_single = pods.name == "launcher" or (
            pods.name == "master" and kind in ("PyTorchJob", "XGBoostJob")
        )
        if is_single and pods.count != 1:
            ref = FieldRef(pods.ref.obj, (*pods.ref.key[:-2], "replicas"))
            yield Flaw(ref, f"Its operator takes exactly one {pods.name}.", "Set it to 1.", "its operator")


def _job(obj: KubeObject, inventory: Inventory) -> Iterator[GenericJob]:
    if not stands_alone(obj, inventory):
        return
    spec, (field, types) = obj.at("spec"), _KINDS[obj.kind.name]
    job = GenericJob(obj, replica_pods(obj.kind.name, spec), [obj.at("metadata", "labels")])
    job.suspended = if_true(spec.at("runPolicy", "suspend"))
    if validate(own_class := spec.at("runPolicy", "schedulingPolicy", "priorityClass"), TEXT):
        job.own_class = own_class
    for name in (name for name in spec.at(field).value or () if name not in types):
        problem = f"{name} is no type of replica, so Kueue counts none of its pods."
        job.flaws.append(Flaw(spec.at(field, name), problem, nearest(name, types), "its operator"))
    job.flaws += _of_replicas(obj.kind.name, job.pod_sets)
    if obj.kind.name == "MPIJob" and obj.version == "v1":
        problem = "Kueue takes only the MPI operator's MPIJob, and this is the training operator's"
        job.left_alone = Flaw(obj.at("apiVersion"), problem, f"Set it to {GROUP}/v2beta1.")
    elif not job.pod_sets:
        job.flaws.append(Flaw(spec.at(field), "It has no replicas.", f"Add {types[-1]}.", "the server"))
    yield job


READERS = tuple(JobReader(GroupKind(GROUP, name), _job) for name in _KINDS)
