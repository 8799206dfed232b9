"""Asks Kueue whether it admits each Workload while nothing else runs."""

import json
import re
import time
from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import TypeVar

from harness.core.support.nested import dig
from harness.kube.inventory.placement import may_run_on
from harness.kube.objects import Object, name_of
from harness.queues.plane.manifests import for_admission
from harness.queues.plane.probes import Probes
from harness.queues.plane.queues import LiveQueues
from harness.queues.plane.server import STAND_IN, Refused, Server
from harness.queues.plane.waves import Contender, in_waves
from harness.queues.replay.decisions import FOR_NOW, LiveWorkload

K = TypeVar("K", bound=Hashable)
NO_ROOM = re.compile(r"allows? to fit|no topology domains")
_NUMBERS = count(1)


@dataclass(eq=False, kw_only=True)
class IdleTrial(Contender):
    namespace: str
    spec: Object
    choices: int  # the flavors of its queue
    admission: Object | None = None
    may_differ: bool = False  # alone it might have had another flavor, or more pods

    def is_certain(self) -> bool:
        # Where another took a flavor first, Kueue goes on with the next, and its words tell only of that one.
        cut_short = self.refusal and self.choices > 1 and not self.doomed
        return self.is_final() and not cut_short

    def is_final(self) -> bool:
        """Whether its answer speaks of nothing that other work could change."""
        return not (self.may_differ or FOR_NOW.search(self.refusal) or "to fit" in self.refusal)


class IdleCohorts:
    """`exact` is whether the flavors and counts of an admission matter. Caches lag until the time `settled`."""

    def __init__(self, server: Server, queues: LiveQueues, *, exact: bool, settled: float) -> None:
        self._server, self._queues, self._exact, self._settled = server, queues, exact, settled
        self._live: dict[str, LiveWorkload] = defaultdict(LiveWorkload)

    @cached_property
    def _probes(self) -> Probes:
        return Probes(self._server, self._server.wait)

    def try_all(
        self, specs: Mapping[K, tuple[str, Object]], doomed: Collection[K] = ()
    ) -> dict[K, IdleTrial]:
        """Each Workload is given by its namespace and its spec. Those of one shape share a trial."""
        server, queues = self._server, self._queues
        alike: dict[str, IdleTrial] = {}
        trials = {}
        for key, (namespace, whole) in specs.items():
            spec = for_admission(whole)
            queue = queues.queue_of(namespace, spec["queueName"])
            wants = (queues.tree_of(queue), *["the nodes"] * queues.has_topology(queue))
            trial = IdleTrial(
                lane=queue or key,
                wants=wants if queue else (),
                doomed=True,
                namespace=namespace,
                spec=spec,
                choices=sum(map(len, queues.groups_of(queue))),
            )
            trials[key] = alike.setdefault(json.dumps([namespace, spec], sort_keys=True), trial)
            trials[key].doomed &= key in doomed
        watch = server.watch(server.collection("Workload"), f"{STAND_IN}=trial", on_change=self._note)
        in_waves(server, list(alike.values()), self._run, "Asking Kueue")
        watch.close()
        return trials

    def _run(self, wave: list[IdleTrial]) -> None:
        server = self._server
        replies = zip(wave, server.each(self._submit, wave), strict=True)
        submitted = {trial: reply for trial, reply in replies if reply}

        def undecided() -> list[IdleTrial]:
            # One with a device claim and no active LocalQueue never gets a condition.
            failures = server.failures()
            for trial, reply in submitted.items():
                live = self._live[name_of(reply)]
                trial.admission = dig(live.latest, "status", "admission")
                failure = "" if live.admitted else failures.get((trial.namespace, name_of(reply)), "")
                trial.refusal = live.refusal or failure
                trial.may_differ = self._exact and live.admitted and not self._is_first_choice(trial)
            return [one for one in submitted if not (one.admission or one.refusal)]

        def doubtful() -> list[IdleTrial]:
            return undecided() + [
                one for one in submitted if one.refusal and not one.doomed and one.is_final()
            ]

        server.wait("Kueue to decide on a Workload", undecided)
        # Refused for lack of room in one flavor's topology, a Workload is tried with the next in a later cycle.
        if (cycles := max((one.choices for one in submitted if NO_ROOM.search(one.refusal)), default=0)) > 1:
            self._probes.pass_cycles(cycles + 2)
        server.has_settled(doubtful, self._settled - time.monotonic())
        server.wait("Kueue to decide on a Workload", undecided)
        server.each(lambda reply: server.send("DELETE", server.path_to(reply)), submitted.values())

    def _submit(self, trial: IdleTrial) -> Object | None:
        server, number = self._server, next(_NUMBERS)
        metadata = {
            "name": f"mlconform-trial-{number}",
            "namespace": trial.namespace,
            "labels": {STAND_IN: "trial"},
        }
        # Kueue passes over, without a word, a shape and priority that it has just refused.
        spec = trial.spec | {"priority": -number}
        try:
            return server.create(
                {"apiVersion": server.kueue_api, "kind": "Workload", "metadata": metadata, "spec": spec}
            )
        except Refused as refusal:
            trial.refusal = str(refusal)
            return None

    def _is_first_choice(self, trial: IdleTrial) -> bool:
        queues = self._queues
        groups = list(queues.groups_of(dig(trial.admission, "clusterQueue")))
        assigned = {one["name"]: one for one in dig(trial.admission, "podSetAssignments", default=[])}
        for pods in trial.spec["podSets"]:
            given = assigned.get(pods["name"], {})
            chosen = set(dig(given, "flavors", default={}).values())
            passed = [
                name for group in groups for one in chosen & set(group) for name in group[: group.index(one)]
            ]
            labels = (dig(queues.flavors, name, "nodeLabels", default={}) for name in passed)
            if given.get("count") != pods["count"] or any(
                may_run_on(pods["template"]["spec"], one) for one in labels
            ):
                return False
        return True

    def _note(self, _: Object | None, new: Object | None) -> None:
        if new and not self._live[name_of(new)].admitted:
            self._live[name_of(new)].update(new)
