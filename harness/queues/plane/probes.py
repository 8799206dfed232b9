"""Workloads of our own, whose answers show how far Kueue has come with the others."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from functools import cached_property
from itertools import count

from harness.kube.objects import Object, name_of
from harness.queues.plane.server import STAND_IN, Server
from harness.queues.replay.decisions import LiveWorkload

PROBES = "mlconform-probes"
Wait = Callable[[str, Callable[[], Collection[object]]], None]
_NUMBERS = count(1)


class Probes:
    def __init__(self, server: Server, wait: Wait) -> None:
        self._server, self._wait = server, wait
        self._live: dict[str, LiveWorkload] = defaultdict(LiveWorkload)
        namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": PROBES}}
        server.restore([namespace, self._own("ResourceFlavor", PROBES, {})])
        server.watch(server.collection("Workload"), f"{STAND_IN}=probe", on_change=self._note)

    def pass_cycles(self, cycles: int = 1) -> None:
        """In each cycle the scheduler takes the head of every queue, and so one of these."""
        name = self._roomy
        probes = self._server.each(lambda _: self._probe(PROBES, name, {}), range(cycles))
        self._wait("Kueue to admit a probe", lambda: [one for one in probes if not one.admitted])

    def pass_the_requeue_delay(self) -> None:
        """Kueue looks at refused Workloads again a while after a change. A later change of our own comes after."""
        server, name = self._server, self._queue(0)
        probe = self._probe(PROBES, name, {})
        self._wait("Kueue to refuse a probe", lambda: [probe] * ("insufficient" not in probe.refusal))
        server.send("PATCH", f"{server.collection('ClusterQueue')}/{name}", {"spec": _with_quota(1)})
        self._wait("Kueue to admit a probe", lambda: [probe] * (not probe.admitted))

    def pass_through(self, local_queues: Iterable[tuple[str, str]]) -> None:
        """Kueue comes to a Workload of the lowest priority last. Each queue is a namespace and a name."""

        def last_in(local: tuple[str, str]) -> LiveWorkload:
            # No queue covers it. It differs each time, since Kueue passes over a shape that it has just refused.
            return self._probe(*local, {f"mlconform.dev/probe-{next(_NUMBERS)}": 1})

        probes = self._server.each(last_in, local_queues)
        self._wait("Kueue to go through each queue", lambda: [one for one in probes if not one.decided])

    @cached_property
    def _roomy(self) -> str:
        return self._queue(10**6)

    def _queue(self, pods: int) -> str:
        name = f"{PROBES}-{next(_NUMBERS)}"
        self._server.create(self._own("LocalQueue", name, {"clusterQueue": name}, PROBES))
        self._server.create(self._own("ClusterQueue", name, _with_quota(pods)))
        return name

    def _probe(self, namespace: str, local: str, requests: Object) -> LiveWorkload:
        container = {"name": "probe", "resources": {"requests": requests}}
        pods = {"name": "main", "count": 1, "template": {"spec": {"containers": [container]}}}
        spec = {"queueName": local, "priority": -(2**31), "podSets": [pods]}
        made = self._server.create(self._own("Workload", f"{PROBES}-{next(_NUMBERS)}", spec, namespace))
        with self._server.changed:
            return self._live[name_of(made)]

    def _own(self, kind: str, name: str, spec: Object, namespace: str | None = None) -> Object:
        metadata = {"name": name, "namespace": namespace, "labels": {STAND_IN: "probe"}}
        return {"apiVersion": self._server.kueue_api, "kind": kind, "metadata": metadata, "spec": spec}

    def _note(self, _: Object | None, new: Object | None) -> None:
        if new:
            self._live[name_of(new)].update(new)


def _with_quota(pods: int) -> Object:
    flavor = {"name": PROBES, "resources": [{"name": "pods", "nominalQuota": pods}]}
    return {"namespaceSelector": {}, "resourceGroups": [{"coveredResources": ["pods"], "flavors": [flavor]}]}
