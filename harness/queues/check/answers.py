"""What the real programs make of each job of a setup."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from harness.core.support.nested import dig
from harness.kube.inventory.objects import NODE, PRIORITY_CLASS, RUNTIME_CLASS
from harness.kube.objects import Object, labels_for
from harness.queues.findings import Finding, Level
from harness.queues.model import kinds
from harness.queues.model.assignment import buys_nodes
from harness.queues.model.quota import QuotaNode
from harness.queues.model.setup import QueueSetup, Workload
from harness.queues.plane import applying, placement
from harness.queues.plane.configuration import start_kueue
from harness.queues.plane.idle import NO_ROOM, IdleCohorts, IdleTrial
from harness.queues.plane.integrations import Integrations, Made, is_suspended
from harness.queues.plane.manifests import as_node, is_excused
from harness.queues.plane.programs import bound_for_a_queue, kinds_of
from harness.queues.plane.queues import LiveQueues
from harness.queues.plane.server import STAND_IN, Refused, Server
from harness.queues.rule_ids import RuleId
from harness.queues.rules.outcomes import Outcome

SERVER, SCHEDULER = "The API server", "The scheduler"
# A Configuration that is not among the files may count these under another name.
_MAY_BE_CONFIGURED = re.compile(r"resource \S+/\S+ unavailable|is not mapped")
# Where `export` could not list one of these, its absence from the plane would prove nothing.
_DECISIVE = {*kinds.SETUP_KINDS, PRIORITY_CLASS}


@dataclass(frozen=True)
class Answer:
    """With `words`, `problem` says what they amount to. `placed` is whether an admitted job's pods were tried."""

    outcome: Outcome
    problem: str = ""
    words: str = ""
    speaker: str = "Kueue"
    rule: RuleId = RuleId.NEVER_ADMITTED
    placed: bool = False


class Questioning:
    """What the rules `found` only says which refusals need not be confirmed."""

    def __init__(self, setup: QueueSetup, server: Server, found: Iterable[Finding]) -> None:
        self.applier = applying.Applier(server)
        self.inactive: dict[str, str] = {}  # Kueue's words, by ClusterQueue
        self._setup, self._server = setup, server
        self._foreseen = {key for one in found if one.level != Level.NOT_CHECKED for key in one.stops}
        self._workloads = bound_for_a_queue(setup)
        self._nodes = [as_node(one, mended=True) for one in setup.inventory.of(NODE)]
        self._answers: dict[Workload, Answer] = {}

    def start(self) -> tuple[bool, list[str]]:
        """Whether Kueue runs, and its words on what it refused of the Configuration."""
        server, inventory, programs = self._server, self._setup.inventory, self._server.programs
        server.restore(self._nodes)
        programs.wait_for_server()
        server.say("Applying the files")
        namespaces, others = applying.of_kinds(inventory, applying.SURROUNDINGS)
        self.applier.apply([namespaces])
        # The labels of a namespace that is only named are not known, so they must keep nothing out.
        managed = labels_for(dict(self._setup.settings.managed_namespaces))
        self.applier.make_namespaces((obj.namespace for obj in (*inventory, *inventory.others)), managed)
        self.applier.apply([others])
        programs.launch_operators(STAND_IN)
        if self._workloads and self._nodes:
            programs.launch_scheduler()
        return start_kueue(programs, self._setup.settings.written, kinds_of(self._workloads))

    def ask(self) -> dict[Workload, Answer]:
        setup = self._setup
        self.applier.apply(applying.of_kinds(setup.inventory, applying.QUEUES))
        self._fill_what_is_unknown()
        expected = (
            name
            for name, queue in setup.queues.items()
            if queue in self._foreseen or not setup.is_active(queue) or not self._is_whole(queue)
        )
        self.inactive = applying.wait_for_queues(self._server, expected)
        if _DECISIVE.isdisjoint(setup.inventory.unread):
            self._admit()
        return self._answers

    def _fill_what_is_unknown(self) -> None:
        """What the files only name is taken to be in order. The rules list it as not checked."""
        setup, server, applier = self._setup, self._server, self.applier
        queues = [one.spec.obj for one in setup.queues.values() if one.obj in applier.taken]
        checks = {ref.value for obj in queues for ref in kinds.admission_checks(obj)}
        for name in () if setup.inventory.of(kinds.ADMISSION_CHECK) else checks:
            check = {"apiVersion": server.kueue_api, "kind": "AdmissionCheck", "metadata": {"name": name}}
            applier.activate(server.create(check | {"spec": {"controllerName": "mlconform.dev/unknown"}}))
        for obj in queues:
            selector, homes = obj.get("spec", "namespaceSelector"), setup.local_queues[obj.name]
            if any(setup.selects(selector, local.namespace) is None for local in homes):
                every = {"matchLabels": None, "matchExpressions": None}
                server.send(
                    "PATCH", server.path_to(applier.manifest_of(obj)), {"spec": {"namespaceSelector": every}}
                )

    def _is_whole(self, queue: QuotaNode) -> bool:
        """Whether the server took all that decides its admissions."""
        absent, inventory = self.applier.absent, self._setup.inventory
        return not absent or absent.isdisjoint(
            [
                *(one.obj for one in queue.root.members),
                *(inventory.find(kinds.FLAVOR, fr.flavor) for fr in queue.rows),
            ]
        )

    def _admit(self) -> None:
        server, foreseen, applier = self._server, self._foreseen, self.applier
        integrations = Integrations(server, applier, self._setup.inventory)
        asked = [
            one
            for one in self._workloads
            if integrations.can_make(one)
            and not one.job.obj.get("spec", "nodeName")
            and one.local not in applier.absent
            and (not one.queue or self._is_whole(one.queue))
            and (one.job.opaque or any(pods.count for pods in one.pod_sets))
        ]
        for workload in filter(integrations.is_of_another_version, self._workloads):
            problem = f"The private control plane does not serve {workload.job.obj.body['apiVersion']}."
            self._answers[workload] = Answer(Outcome.UNSETTLED, f"{problem} Is the version right?")
        doomed = {one for one in asked if one in foreseen or ("invalid", one) in foreseen}
        made = integrations.make(asked, doomed | {one for one in asked if ("unmanaged", one) in foreseen})
        specs = {one: (one.namespace, result.spec) for one, result in made.items() if result.spec}
        self._answers |= {
            one: self._without_workload(one, made[one])
            for one in asked
            if one not in specs and not (made[one].refused and is_excused(one.job.obj))
        }

        self._queues = LiveQueues(server)
        self._quotas = self._resource_quotas()
        settled = applier.last_applied + applying.LAG_SECONDS
        idle = IdleCohorts(server, self._queues, exact=bool(self._nodes or self._quotas), settled=settled)
        trials = idle.try_all(specs, doomed)
        self._answers |= {one: self._of_kueue(one, trial, one in doomed) for one, trial in trials.items()}
        self._place({one: trial for one, trial in trials.items() if trial.admission})

    def _without_workload(self, workload: Workload, made: Made) -> Answer:
        if made.refused:
            return Answer(Outcome.NEVER, "The server refuses it.", made.refused, SERVER, RuleId.REFUSED)
        if made.error:
            return Answer(Outcome.NEVER, "Kueue holds it, and cannot make its Workload.", made.error)
        if made.silent:
            return Answer(Outcome.UNSETTLED, "Kueue holds it, and neither makes its Workload nor says why.")
        if is_suspended(workload.job.obj.body):
            problem = "It is suspended and Kueue leaves it alone, so nothing starts it."
            return Answer(Outcome.NEVER, problem, rule=RuleId.NEVER_RESUMED)
        problem = "It names a queue and Kueue leaves it alone, so it runs outside quota."
        return Answer(Outcome.UNQUEUED, problem, rule=RuleId.UNMANAGED_KIND)

    def _of_kueue(self, workload: Workload, trial: IdleTrial, doomed: bool) -> Answer:
        setup, queues, words = self._setup, self._queues, trial.refusal
        if not words:
            return Answer(Outcome.ADMITTED)
        queue = queues.queue_of(trial.namespace, trial.spec["queueName"])
        if words.endswith("is inactive") and queue in self.inactive:
            words = f"{words}. {self.inactive[queue]}"
        if not doomed and NO_ROOM.search(words):
            flavors = (queues.flavors.get(name, {}) for group in queues.groups_of(queue) for name in group)
            if setup.autoscaled or not all(
                self._has_nodes([one]) for one in flavors if one.get("topologyName")
            ):
                return Answer(Outcome.UNSETTLED, "Its topology's Nodes are not all among the files.", words)
        if not (doomed or setup.settings.obj or workload.job.opaque) and _MAY_BE_CONFIGURED.search(words):
            return Answer(Outcome.UNSETTLED, "Kueue's Configuration is not among the files.", words)
        return Answer(Outcome.NEVER, "It is not admitted in an idle cohort.", words)

    def _resource_quotas(self) -> dict[str, list[Object]]:
        found: dict[str, list[Object]] = {}
        for obj in (one for one in self._setup.inventory if one.kind.name == "ResourceQuota"):
            if reply := self.applier.send(obj, self.applier.manifest_of(obj), dryRun="All"):
                found.setdefault(obj.namespace, []).append(reply)
        return found

    def _has_nodes(self, labelled: Iterable[Object], key: str = "nodeLabels") -> bool:
        each = [dig(one, key, default={}) for one in labelled]
        together = {name: value for labels in each for name, value in labels.items()}
        agree = all(labels.items() <= together.items() for labels in each)
        return agree and bool(self._setup.nodes.with_labels(together))

    def _place(self, admitted: dict[Workload, IdleTrial]) -> None:
        setup, server = self._setup, self._server
        alike: dict[IdleTrial, list[Workload]] = {}
        for workload, trial in admitted.items():
            alike.setdefault(trial, []).append(workload)
        prepared = dict(zip(alike, server.each(self._gangs_of, alike), strict=True))
        gangs = {
            (trial, index): gang
            for trial, each in prepared.items()
            if not isinstance(each, Answer)
            for index, gang in enumerate(each)
        }
        doomed = [key for key in gangs if all(("unplaced", one) in self._foreseen for one in alike[key[0]])]
        tried = (
            placement.IdleNodes(server, setup.nodes, setup.unlisted).try_all(gangs, doomed) if gangs else {}
        )
        for trial, each in prepared.items():
            answer = (
                each if isinstance(each, Answer) else _of_scheduler(tried[trial, n] for n in range(len(each)))
            )
            self._answers |= dict.fromkeys(alike[trial], answer)

    def _gangs_of(self, trial: IdleTrial) -> Answer | list[placement.Gang]:
        """What the scheduler is to place, unless it need not or cannot be asked."""
        setup, namespace, admission = self._setup, trial.namespace, trial.admission or {}
        sets = list(placement.gang_of(trial.spec, admission, self._queues))
        gang = [(self._with_known_runtime_class(template), number) for template, number, _ in sets]
        quotas = self._quotas.get(namespace)
        if not (gang and (self._nodes or quotas)) or sum(number for _, number in gang) > placement.MOST_PODS:
            return Answer(Outcome.ADMITTED)
        try:
            gang = placement.with_defaults(self._server, namespace, gang)
        except Refused as refusal:
            problem = "It is admitted, and then its pods are refused."
            return Answer(
                Outcome.UNSCHEDULABLE, problem, str(refusal), SERVER, RuleId.UNSCHEDULABLE, placed=True
            )
        if quotas and (words := placement.refusal_by_quotas(self._server, quotas, gang)):
            problem = "It is admitted, and then a ResourceQuota refuses its pods."
            return Answer(Outcome.UNSCHEDULABLE, problem, words, SERVER, RuleId.RESOURCE_QUOTA, placed=True)
        if all(one.get("topologyAssignment") for one in admission["podSetAssignments"]):
            return Answer(Outcome.ADMITTED, placed=True)
        queue, specs = setup.queues[admission["clusterQueue"]], [one["spec"] for one, _ in gang]
        given = {
            name
            for one in admission["podSetAssignments"]
            for name in dig(one, "flavors", default={}).values()
        }
        if (
            any(buys_nodes(setup, queue, name) for name in given)
            or any(
                one.get("resourceClaims") or one.get("schedulerName") != "default-scheduler" for one in specs
            )
            or not all(self._has_nodes(flavors) for _, _, flavors in sets)
            or (setup.autoscaled and not all(self._has_nodes([one], "nodeSelector") for one in specs))
        ):
            return Answer(Outcome.ADMITTED)
        return [[(template, 1)] for template, _ in gang] if setup.autoscaled else [gang]

    def _with_known_runtime_class(self, template: Object) -> Object:
        spec = template["spec"]
        if self._setup.inventory.find(RUNTIME_CLASS, spec.get("runtimeClassName", "")):
            return template
        return template | {
            "spec": {key: spec[key] for key in spec if key not in ("runtimeClassName", "overhead")}
        }


def _of_scheduler(tried: Iterable[placement.Placement]) -> Answer:
    if not (failed := next((one for one in tried if one.refusal), None)):
        return Answer(Outcome.ADMITTED, placed=True)
    some = (
        f"only {failed.placed} of its {failed.size} pods find" if failed.placed else "none of its pods finds"
    )
    problem = f"It is admitted, and on idle nodes {some} a place. It holds its quota meanwhile."
    return Answer(
        Outcome.UNSCHEDULABLE, problem, failed.refusal, SCHEDULER, RuleId.UNSCHEDULABLE, placed=True
    )
