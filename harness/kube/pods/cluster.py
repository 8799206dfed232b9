"""The cluster as one case has it: its own objects, and the pods that they run."""

from collections.abc import Callable, Mapping

from harness.core.errors import Inconclusive
from harness.core.run import CaseRun
from harness.core.waiting import Overdue
from harness.kube.api.client import KubeClient
from harness.kube.case.case_objects import CaseObjects
from harness.kube.case.queueing import Queueing
from harness.kube.case.refusals import Rejected
from harness.kube.objects import Object, condition, name_of
from harness.kube.operator import Offer
from harness.kube.pods.evidence import keep_evidence, keep_last_states, with_cause
from harness.kube.pods.lost_nodes import lost_node
from harness.kube.pods.pod import Pod
from harness.kube.pods.spec import Program, payload_files, pod_manifest, with_fs_group
from harness.kube.pods.tracker import PodTracker

# What may take a case's work unasked, or None if its cluster lacks that operator.
QUEUEING: Offer[Callable[["Cluster"], Queueing | None]] = Offer()


class Cluster(CaseObjects):
    """The fixture `cluster`: creates objects from templates, changes them, and waits on them.

    `settings` is the target's `cluster` section and `facts` what the probes learned; both give an operator's
    share with `.of(Class)`. `namespace` is the run's, and `case` the `CaseRun`. `client.get(path)` reads any
    object, and writes through `client.send` are undone like those of `change`.
    """

    def __init__(self, client: KubeClient, case: CaseRun) -> None:
        super().__init__(client, case)
        self._payloads: dict[str, set[str]] = {}
        self.signals_pods = False  # a container's process 1 takes no signal from inside, so none may be that
        self.tracker = tracker = PodTracker(self)
        self.queueing.parts += filter(None, (make(self) for make in QUEUEING.given()))
        case.causes.append(lambda: lost_node(self, tracker.pods))
        case.doubts.append(tracker.unusable)
        case.with_cause = lambda failure: with_cause(self, tracker.pods, failure)
        case.on_failure.append(lambda: keep_evidence(self, tracker.pods))
        case.on_pass.append(lambda: keep_last_states(self))

    def pod_manifest(self, name: str, program: Program, labels: Mapping[str, str] | None = None) -> Object:
        """A Pod that runs the program and yields to production. Only the ConfigMap with its payload is created.

        Pods that another object makes from its `metadata.labels` and `spec` are followed under `name` too.
        """
        self.set_up_run()
        self.once("pods", self.tracker.start)
        files = payload_files(self, program.module, *program.helpers)
        payload = next((made for made, has in self._payloads.items() if files.keys() <= has), None)
        if payload is None:
            payload = name_of(self.apply("config-map", "payload", data=files))
            self._payloads[payload] = set(files)
        pod = pod_manifest(self, name, program, payload, labels or {})
        if self.signals_pods and not pod["spec"].get("hostPID"):
            pod["spec"]["shareProcessNamespace"] = True
        return self.queueing.for_pod(name, self.opened_to(pod, program.claim))

    def pods_of(self, owner: str) -> list[Pod]:
        """Every pod made from the `pod_manifest` of this name, also those that have gone."""
        return [pod for pod in self.tracker.pods if pod.owner == owner]

    def live_pods_of(self, owner: str) -> list[Pod]:
        """Those of them that are not being deleted."""
        return [pod for pod in self.pods_of(owner) if not pod.leaving]

    def wait_started(
        self, owner: str, count: int = 1, among: Callable[[], list[Pod]] | None = None
    ) -> list[Pod]:
        """Wait until `count` of those pods have started, or of the ones that `among` gives.

        A cluster that has no room for them is waited for, and then makes the case an `error`.
        """
        candidates = among or (lambda: self.pods_of(owner))
        what, autoscaled = f"{self.part_of(owner)} to start", self.settings.autoscaled

        def started() -> list[Pod] | None:
            running = [pod for pod in candidates() if pod.started]
            return running if len(running) >= count else None

        def last_seen() -> str:
            pods = "; ".join(pod.describe() for pod in candidates())
            return (pods or "no pod") + self.warnings_about(self.run_name)

        def starved(pod: Pod) -> bool:
            # Where the probes could not see the nodes, one that fits may come only on demand.
            return pod.lacks_room or bool(
                self.facts.nodes_hidden and condition(pod.obj, "PodScheduled", "False")
            )

        def scheduled() -> bool:
            return sum(bool(pod.node) for pod in candidates()) >= count

        self.wait_ungated(owner, count, candidates)
        if (
            autoscaled
            or self.wait(what, lambda: started() or any(map(starved, candidates())), "start", last_seen)
            is True
        ):
            room, key = (
                ("a new node", "provision") if autoscaled else ("a free accelerator", "free_accelerator")
            )
            try:
                self.wait(room, scheduled, key, last_seen)
            except Overdue as overdue:
                remedy = (
                    "" if autoscaled else " Set cluster.autoscaled if an autoscaler may buy a node for it."
                )
                raise Inconclusive(
                    f"The cluster had no room. {overdue}{remedy}", code="no_capacity"
                ) from None
        return self.wait(what, started, "start", last_seen)

    def wait_ungated(self, owner: str, count: int = 1, among: Callable[[], list[Pod]] | None = None) -> None:
        """Likewise, wait until the pods exist and no scheduling gate holds them."""
        candidates = among or (lambda: self.pods_of(owner))

        def last_seen() -> str:
            return "no pod" + self.warnings_about(self.prefix)

        self.wait(
            f"{self.part_of(owner)} to get its pods", lambda: len(candidates()) >= count, "start", last_seen
        )
        for pod in candidates():
            self._wait_gates_lifted(pod)

    def opened_to(self, pod: Object, claim: str | None) -> Object:
        # An fsGroup lets it write to a new volume, but would change the owner of the files on a lent claim.
        if claim and claim.startswith(self.run_name) and not self.facts.openshift:
            grouped = with_fs_group(pod)
            return grouped if self.once("fsGroup", lambda: self._allows_fs_group(grouped)) else pod
        return pod

    def _allows_fs_group(self, pod: Object) -> bool:
        try:
            self.dry_run(self.routed(pod), patient=True)
        except Rejected as refusal:
            return "fsgroup" not in str(refusal.observed).lower()
        return True

    def _wait_gates_lifted(self, pod: Pod) -> None:
        if pod.gates and (admission := self.queueing.admission_of({"kind": "Pod"} | pod.obj)):
            admission.wait_admitted()
        try:
            what = f"the scheduling gate {', '.join(pod.gates)} to be lifted"
            self.wait(what, lambda: not pod.gates or pod.leaving, "admit", str)
        except Overdue:
            raise Inconclusive(
                f"The scheduling gate {', '.join(pod.gates)} still holds pod {pod.name} after "
                f"{self.deadline('admit')}. Have its controller lift it, or exempt the run's namespace.",
                code="scheduling_gate",
            ) from None


class ClusterFixture:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
