"""The shapes of Workloads that wait, which stand for the jobs of every kind that nothing else reads."""

from collections.abc import Iterator

from harness.kube.inventory.fields import INTEGER, TEXT, vet
from harness.kube.inventory.items import Inventory, Item
from harness.kube.inventory.shapes import PodSet, Shape, ShapeSource, pod_spec
from harness.kube.inventory.workloads import count_at
from harness.kube.operators.kueue.names import QUEUE_LABEL
from harness.queues.setup.kinds import WORKLOAD


def _workload(item: Item, inventory: Inventory) -> Iterator[Shape]:
    spec = vet(item.at("spec"), {"queueName": TEXT, "priority": INTEGER, "podSets": [{"name": TEXT}]}) or {}
    owners = {
        (one.get("kind"), one.get("name")) for one in vet(item.at("metadata", "ownerReferences"), [{}]) or []
    }
    read_already = any(inventory.has(str(kind), str(name), item.namespace) for kind, name in owners)
    if spec.get("queueName") and not (
        read_already or item.condition("QuotaReserved") or item.condition("Finished")
    ):
        sets = [
            PodSet(
                one.value.get("name", "main"),
                count_at(one.at("minCount"), count_at(one.at("count"))),
                pod_spec(pod),
                pod,
            )
            for one in item.at("spec", "podSets").each()
            for pod in [one.at("template", "spec")]
        ]
        yield Shape(item, sets, [], fields_as_labels={QUEUE_LABEL: item.at("spec", "queueName")})


SOURCES = (ShapeSource(WORKLOAD, _workload, only_labelled=False),)
