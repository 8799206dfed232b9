"""Fills the lab with other people's pods and Workloads, in the very namespace that the harness uses."""

from concurrent.futures import ThreadPoolExecutor

from harness.lab import Lab
from harness.lab.cluster.api import thing
from harness.lab.components.kueue.residents import KUEUE
from harness.lab.faults.tools import admin, path_to, python_image


def crowd(lab: Lab, namespace: str, count: int) -> None:
    """They wait for a scheduler and a queue that do not exist, and go when the lab does."""
    api = admin(lab)
    spec = {"schedulerName": "nobody", "containers": [{"name": "main", "image": python_image(lab)}]}
    workload = {"queueName": "nowhere", "podSets": [{"name": "main", "count": 1, "template": {"spec": spec}}]}
    kinds = [
        thing("v1", "Pod", "", namespace, spec=spec),
        thing(KUEUE, "Workload", "", namespace, spec=workload),
    ]

    def create(number: int) -> None:
        for kind in kinds:
            metadata = {"name": f"crowd-{number}", "labels": {"crowd": "yes"}}
            api.send("POST", path_to(kind, named=False), kind | {"metadata": metadata})

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(create, range(count)))
