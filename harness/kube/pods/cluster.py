"""The cluster as one case has it: its own objects, and the pods that they run."""

from collections.abc import Mapping

from harness.core.run import CaseRun
from harness.kube.api.client import KubeClient
from harness.kube.case.case_objects import CaseObjects
from harness.kube.case.refusals import Rejected
from harness.kube.objects import Object, name_of
from harness.kube.pods.computing import unusable_among
from harness.kube.pods.evidence import keep_evidence, keep_last_states
from harness.kube.pods.lost_nodes import lost_node
from harness.kube.pods.spec import Program, payload_files, pod_manifest, with_fs_group
from harness.kube.pods.tracker import PodTracker


class Cluster(CaseObjects):
    """The cluster itself: create objects from templates, and wait on them."""

    def __init__(self, client: KubeClient, case: CaseRun) -> None:
        super().__init__(client, case)
        self._payloads: dict[str, set[str]] = {}
        self._tracker = tracker = PodTracker(self)
        self.pods, self.pods_of, self.note_running = tracker.pods, tracker.pods_of, tracker.note_running
        self.wait_started, self.wait_ungated = tracker.wait_started, tracker.wait_ungated
        case.causes.append(lambda: lost_node(self, list(self.pods.values())))
        case.doubts.append(lambda: unusable_among(self.pods.values()))
        case.on_failure.append(lambda: keep_evidence(self, self.pods))
        case.on_pass.append(lambda: keep_last_states(self))

    def pod_manifest(
        self, name: str, program: Program, labels: Mapping[str, str] | None = None, *more: str
    ) -> Object:
        """`more` names modules to ship besides the program's own."""
        self.prepare()
        self.once("pods", self._tracker.start)
        files = payload_files(self, program.module, *more)
        payload = next((made for made, has in self._payloads.items() if files.keys() <= has), None)
        if payload is None:
            payload = name_of(self.apply("config-map", "payload", data=files))
            self._payloads[payload] = set(files)
        return self.opened_to(pod_manifest(self, name, program, payload, labels or {}), program.claim)

    def opened_to(self, pod: Object, claim: str | None) -> Object:
        """The pod with what lets it write to a new volume, where the site allows that."""
        # It would change the owner of the files on a claim that the user lent.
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
