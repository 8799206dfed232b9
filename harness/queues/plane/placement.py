"""Asks the scheduler whether all the pods of an admitted Workload find a node, and the server whether a
ResourceQuota lets them exist."""

import json
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import count
from typing import TypeVar

from harness.core.support.nested import dig, merged
from harness.kube.inventory.amounts import amounts_of, is_device, summed
from harness.kube.inventory.nodes import Nodes
from harness.kube.objects import Object, condition, label
from harness.queues.plane.manifests import for_placement
from harness.queues.plane.queues import LiveQueues
from harness.queues.plane.server import STAND_IN, Refused, Server
from harness.queues.plane.waves import Contender, in_waves

K = TypeVar("K", bound=Hashable)
# Each set's pod template and its count.
Gang = list[tuple[Object, int]]
MOST_PODS = 2000
_JOBS_AT_ONCE = 32
_NUMBERS = count(1)


def gang_of(
    spec: Object, admission: Object, queues: LiveQueues
) -> Iterator[tuple[Object, int, list[Object]]]:
    """Each set's pods as Kueue starts them, their count, and the flavors whose labels and tolerations they got."""
    assigned = {one["name"]: one for one in admission["podSetAssignments"]}
    for pods in spec["podSets"]:
        given, own = assigned[pods["name"]], pods["template"]["spec"]
        flavors = [queues.flavors[name] for name in sorted(set(dig(given, "flavors", default={}).values()))]
        labels = {key: value for one in flavors for key, value in dig(one, "nodeLabels", default={}).items()}
        tolerations = [each for one in (own, *flavors) for each in one.get("tolerations") or ()]
        added = {"nodeSelector": labels, "tolerations": tolerations}
        if number := given.get("count", pods["count"]):
            yield merged(pods["template"], {"spec": added}), number, flavors


def requests_of(template: Object) -> dict[str, Decimal]:
    resources = (one.get("resources") or {} for one in template["spec"]["containers"])
    return summed(
        amounts_of(dig(one, "limits", default={}) | dig(one, "requests", default={})) for one in resources
    )


def _size(pods: tuple[Object, int]) -> tuple[Decimal | int, ...]:
    requests = requests_of(pods[0])
    devices = sum(amount for name, amount in requests.items() if is_device(name))
    return devices, requests.get("cpu", 0), requests.get("memory", 0)


def _pod(template: Object, namespace: str, tag: str) -> Object:
    labels = dig(template, "metadata", "labels", default={}) | {STAND_IN: tag}
    metadata = {"name": f"mlconform-pod-{next(_NUMBERS)}", "namespace": namespace, "labels": labels}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]}


def _own_namespace(server: Server, *inside: Object) -> str:
    name = f"mlconform-{next(_NUMBERS)}"
    copies = [one | {"metadata": {"name": one["metadata"]["name"], "namespace": name}} for one in inside]
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}
    server.restore([*copies, namespace | {"status": {"phase": "Active"}}])
    return name


def with_defaults(server: Server, namespace: str, gang: Gang) -> Gang:
    """As the server stores the pods in their own namespace, with its LimitRanges' defaults. It may refuse."""
    replies = (server.create(_pod(template, namespace, "dry"), dryRun="All") for template, _ in gang)
    return [
        (template | {"spec": for_placement(reply)["spec"]}, number)
        for (template, number), reply in zip(gang, replies, strict=True)
    ]


def refusal_by_quotas(server: Server, quotas: Sequence[Object], gang: Gang) -> str:
    """In a namespace of its own, with unused copies of these ResourceQuotas. No controller counts a pod's end."""
    limits = [dig(one, "spec", "hard", default={}) for one in quotas]
    unused = [
        one | {"status": {"hard": hard, "used": dict.fromkeys(hard, "0")}}
        for one, hard in zip(quotas, limits, strict=True)
    ]
    namespace = _own_namespace(server, *unused)
    try:
        for template, number in gang:
            unscheduled = merged(template, {"spec": {"schedulerName": "none"}})
            for _ in range(number):
                server.create(_pod(unscheduled, namespace, "counted"))
    except Refused as refusal:
        return str(refusal).partition("is forbidden: ")[2] or str(refusal)
    return ""


@dataclass(eq=False, kw_only=True)
class Placement(Contender):
    gang: Gang
    placed: int = 0

    @property
    def size(self) -> int:
        return sum(number for _, number in self.gang)


class IdleNodes:
    """`unlisted` are the resources that nodes have without listing them."""

    def __init__(self, server: Server, nodes: Nodes, unlisted: Collection[str]) -> None:
        self._server, self._nodes = server, nodes
        self._unlisted = dict.fromkeys(set(unlisted) - nodes.resources)
        self._decided: dict[str, dict[str, str]] = defaultdict(dict)

    def try_all(self, gangs: Mapping[K, Gang], doomed: Collection[K] = ()) -> dict[K, Placement]:
        server = self._server
        alike: dict[str, Placement] = {}
        trials = {}
        for key, gang in gangs.items():
            # The largest first, so that a small pod does not take the only node that suits a large one.
            ready = sorted(
                ((self._schedulable(one), number) for one, number in gang), key=_size, reverse=True
            )
            trial = Placement(lane=key, wants=("the nodes",), company=_JOBS_AT_ONCE, doomed=True, gang=ready)
            trials[key] = alike.setdefault(json.dumps(ready, sort_keys=True), trial)
            trials[key].doomed &= key in doomed
        for trial in (one for one in alike.values() if one.doomed):
            trial.company = 0
        self._namespace = _own_namespace(server)
        watch = server.watch(server.collection("Pod", self._namespace, "v1"), on_change=self._note)
        in_waves(server, list(alike.values()), self._run, "Asking the scheduler")
        watch.close()
        return trials

    def _schedulable(self, template: Object) -> Object:
        # The pods that it wants to be near are not here, and only its controller knows its own pods' labels.
        spec = merged(template["spec"], {"affinity": {"podAffinity": None}, "priorityClassName": None})
        unlisted = {"resources": dict.fromkeys(("requests", "limits"), self._unlisted)}
        for key in ("containers", "initContainers"):
            spec[key] = [merged(one, unlisted) for one in spec[key]]
        tolerated = self._nodes.granted_tolerations(requests_of(template))
        spec["tolerations"] = [*spec.get("tolerations", ()), *tolerated]
        return {"metadata": {"labels": dig(template, "metadata", "labels", default={})}, "spec": spec}

    def _run(self, wave: list[Placement]) -> None:
        server = self._server
        tags = {trial: f"gang-{next(_NUMBERS)}" for trial in wave}
        for index in range(max(len(trial.gang) for trial in wave)):
            sets = [(trial, *trial.gang[index]) for trial in wave if index < len(trial.gang)]
            pods = [
                _pod(template, self._namespace, tags[trial]) for trial, template, n in sets for _ in range(n)
            ]
            server.each(server.create, pods)
        expected = [(tags[trial], number) for trial in wave for number in range(trial.size)]
        server.wait(
            "the scheduler to try a pod", lambda: [tag for tag, n in expected if len(self._decided[tag]) <= n]
        )
        with server.changed:
            for trial, tag in tags.items():
                words = list(self._decided[tag].values())
                trial.placed, trial.refusal = words.count(""), next(filter(None, words), "")
        server.send("DELETE", server.collection("Pod", self._namespace, "v1"), gracePeriodSeconds="0")

    def _note(self, _: Object | None, new: Object | None) -> None:
        refusal = condition(new, "PodScheduled", "False")
        if new and (new["spec"].get("nodeName") or dig(refusal, "reason") == "Unschedulable"):
            words = "" if new["spec"].get("nodeName") else dig(refusal, "message")
            self._decided[label(new, STAND_IN)][new["metadata"]["name"]] = words
