"""What stops single cases on a cluster that has their capabilities: rights, the cap, and safety."""

from collections.abc import Sequence

from harness.core.capabilities import Capability, absent, unknown
from harness.core.catalog import CaseSpec
from harness.core.errors import Missing
from harness.core.nested import dig
from harness.core.target.cluster import ClusterSection
from harness.kube.client import KubeClient, KubeError
from harness.kube.facts import Facts
from harness.kube.kinds import KUEUE, SPOKEN, Routes
from harness.kube.objects import name_of
from harness.kube.permissions import denied, rights_for


class Obstacles:
    def __init__(self, client: KubeClient, settings: ClusterSection, facts: Facts) -> None:
        self._client = client
        self._settings = settings
        self._facts = facts
        self._routes = Routes(facts.served)

    def of(self, cases: Sequence[CaseSpec]) -> dict[str, Capability]:
        settings = self._settings
        served = {
            case.id: {
                r
                for r in rights_for(case, settings)
                if r.group not in SPOKEN or r.group in self._facts.served
            }
            for case in cases
        }
        lacking = denied(self._client, set().union(*served.values()))
        unsafe = self._existing_queue_problem() or self._existing_priority_problem()
        obstacles = {}
        for case in cases:
            if missing := sorted(map(str, served[case.id] & lacking)):
                evidence = f"This user may not {', '.join(missing)}"
                remedy = f"`mlconform doctor --rbac {case.id}` prints the role."
                # Naming existing queues says that the rights are limited on purpose.
                skip = absent("permissions", evidence, remedy, Missing.NO_PERMISSION)
                obstacles[case.id] = (
                    skip if settings.queues else unknown("permissions", f"{evidence}. {remedy}")
                )
            elif case.accelerators > self._facts.accelerators:
                evidence = f"It holds {case.accelerators} accelerators, and the run may have {self._facts.accelerators}"
                remedy = "Raise cluster.accelerator.max, unset SKIP_GPU, or add accelerators."
                obstacles[case.id] = absent("accelerators", evidence, remedy)
            elif unsafe and case.creates:
                obstacles[case.id] = unsafe
        return obstacles

    def _existing_queue_problem(self) -> Capability | None:
        queues, client = self._settings.queues, self._client
        if queues is None or KUEUE not in self._facts.served:
            return None
        try:
            local = client.send(
                "GET", self._routes.path("LocalQueue", self._settings.namespace, queues.training)
            )
        except KubeError as error:
            return unknown("queue", f"cluster.queues.training: {error.words}")
        try:
            owner = client.send("GET", self._routes.path("ClusterQueue", name=local["spec"]["clusterQueue"]))
        except KubeError as error:
            if error.status != 403:
                return unknown("queue", str(error))
            remedy = "Grant that, or set cluster.queues.preempts_nothing if you know it to be so."
            return (
                None
                if queues.preempts_nothing
                else absent("queue", error.words, remedy, Missing.NO_PERMISSION)
            )
        policies = dig(owner, "spec", "preemption", default={})
        if active := [
            f"{key}: {rule}" for key, rule in policies.items() if isinstance(rule, str) and rule != "Never"
        ]:
            evidence = (
                f"ClusterQueue {name_of(owner)} could preempt other people's work ({', '.join(active)})"
            )
            return absent("queue", evidence, "Name a queue that preempts nothing.", Missing.UNSAFE)
        return None

    def _existing_priority_problem(self) -> Capability | None:
        if not (name := self._settings.priority_class):
            return None
        try:
            found = self._client.send("GET", self._routes.path("PriorityClass", name=name))
        except KubeError as error:
            # A user who may not read the class is taken at the target's word.
            return (
                None if error.status == 403 else unknown("priority", f"cluster.priority_class: {error.words}")
            )
        if found["value"] < 0 and found.get("preemptionPolicy") == "Never":
            return None
        remedy = "Name one with a negative value and preemptionPolicy: Never."
        return absent(
            "priority", f"Pods of PriorityClass {name} would not yield to production", remedy, Missing.UNSAFE
        )
