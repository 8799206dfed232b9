"""The pod sets of Workloads that wait, which stand for the jobs of every kind that nothing else reads."""

from collections.abc import Iterator
from dataclasses import replace

from harness.kube.inventory.jobs import GenericJob, JobReader, PodSet, count_at, pods_of
from harness.kube.inventory.objects import FieldRef, Inventory, KubeObject
from harness.kube.inventory.schema import validate
from harness.kube.operators.kueue.names import QUEUE_LABEL
from harness.queues.model import topology
from harness.queues.model.kinds import WORKLOAD, schema_of

# The field of a pod set's topologyRequest for each of a job's annotations.
_TOPOLOGY = {
    topology.REQUIRED: "required",
    topology.PREFERRED: "preferred",
    topology.UNCONSTRAINED: "unconstrained",
    topology.SLICE_LEVEL: "podSetSliceRequiredTopology",
    topology.SLICE_SIZE: "podSetSliceSize",
    topology.LAYERS: "podsetSliceRequiredTopologyConstraints",
    topology.GROUP_NAME: "podSetGroupName",
}


def _workload(obj: KubeObject, inventory: Inventory) -> Iterator[GenericJob]:
    spec = validate(obj.at(), schema_of(obj)).get("spec") or {}
    validate(obj.at("metadata", "ownerReferences"), [{}])
    read_already = any(inventory.has(kind, name, obj.namespace) for kind, name in obj.owners)
    if spec.get("queueName") and not (
        read_already or obj.condition("QuotaReserved") or obj.condition("Finished")
    ):
        sets = [_pod_set(one) for one in obj.at("spec", "podSets").each()]
        idle = "It is deactivated." * (spec.get("active") is False)
        yield GenericJob(
            obj, sets, [], fields_as_labels={QUEUE_LABEL: obj.at("spec", "queueName")}, idle=idle
        )


def _pod_set(ref: FieldRef) -> PodSet:
    count = count_at(ref.at("count"))
    pods = pods_of(ref.value.get("name") or "main", count_at(ref.at("minCount"), count), ref.at("template"))
    fields = {name: ref.at("topologyRequest", field) for name, field in _TOPOLOGY.items()}
    return replace(
        pods,
        full_count=count,
        annotations={name: one for name, one in fields.items() if one.value is not None},
    )


READERS = (JobReader(WORKLOAD, _workload, only_labelled=False),)
