"""The queues as the private control plane holds them."""

from collections.abc import Iterator

from harness.core.support.nested import dig
from harness.kube.objects import Object, name_of, namespaced_name
from harness.queues.plane.server import Server


class LiveQueues:
    def __init__(self, server: Server) -> None:
        def listed(kind: str) -> list[Object]:
            return list(server.client.send("GET", server.collection(kind))["items"])

        self.queues, self._cohorts, self.flavors = (
            {name_of(one): one.get("spec") or {} for one in listed(kind)}
            for kind in ("ClusterQueue", "Cohort", "ResourceFlavor")
        )
        self._locals = {
            namespaced_name(one): dig(one, "spec", "clusterQueue") for one in listed("LocalQueue")
        }

    def queue_of(self, namespace: str, local: str) -> str:
        """Empty if there is no such LocalQueue."""
        return self._locals.get(f"{namespace}/{local}") or ""

    def queue_for(self, workload: Object) -> str:
        return self.queue_of(
            workload["metadata"]["namespace"], dig(workload, "spec", "queueName", default="")
        )

    def is_strict(self, workload: Object) -> bool:
        return bool(dig(self.queues, self.queue_for(workload), "queueingStrategy") == "StrictFIFO")

    def tree_of(self, queue: str) -> str:
        """One name for all the queues that can lend to each other."""
        spec, above = self.queues.get(queue, {}), list[str]()
        name = spec.get("cohortName") or spec.get("cohort")
        while name and name not in above:
            above.append(name)
            name = dig(self._cohorts, name, "parentName")
        return f"cohort {above[-1]}" if above else queue

    def groups_of(self, queue: str) -> Iterator[list[str]]:
        """The flavors of each resource group, in the order in which Kueue tries them."""
        for group in dig(self.queues, queue, "resourceGroups", default=[]):
            yield [flavor["name"] for flavor in group["flavors"]]

    def has_topology(self, queue: str) -> bool:
        return any(
            dig(self.flavors, name, "topologyName") for group in self.groups_of(queue) for name in group
        )
