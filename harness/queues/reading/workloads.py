"""The pod sets of Workloads that wait, which stand for the jobs of every kind that nothing else reads."""

from collections.abc import Iterator

from harness.kube.inventory.builtin_jobs import count_at
from harness.kube.inventory.jobs import GenericJob, JobReader, PodSet, pod_spec
from harness.kube.inventory.objects import FieldRef, Inventory, KubeObject
from harness.kube.inventory.schema import INTEGER, TEXT, validate
from harness.kube.operators.kueue.names import QUEUE_LABEL
from harness.queues.model.kinds import WORKLOAD


def _workload(obj: KubeObject, inventory: Inventory) -> Iterator[GenericJob]:
    spec = (
        validate(obj.at("spec"), {"queueName": TEXT, "priority": INTEGER, "podSets": [{"name": TEXT}]}) or {}
    )
    validate(obj.at("metadata", "ownerReferences"), [{}])
    read_already = any(inventory.has(kind, name, obj.namespace) for kind, name in obj.owners)
    if read_already or obj.condition("QuotaReserved") or obj.condition("Finished"):
        return
    if spec.get("queueName"):
        sets = [_pod_set(one) for one in obj.at("spec", "podSets").each()]
        yield GenericJob(obj, sets, [], fields_as_labels={QUEUE_LABEL: obj.at("spec", "queueName")})


def _pod_set(ref: FieldRef) -> PodSet:
    count, pod = count_at(ref.at("minCount"), count_at(ref.at("count"))), ref.at("template", "spec")
    return PodSet(ref.value.get("name", "main"), count, pod_spec(pod), pod)


READERS = (JobReader(WORKLOAD, _workload, only_labelled=False),)
