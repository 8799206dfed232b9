"""One upgrade, with the state of the case's work before it and after."""

import math
from collections.abc import Sequence

from harness.core.capabilities import Need
from harness.core.cases.footprint import declares
from harness.core.errors import Failure, Inconclusive
from harness.core.secrets import redact
from harness.core.support.nested import dig
from harness.core.timeline import attach
from harness.core.waiting import waiting_for
from harness.kube.api.client import KubeError
from harness.kube.case.placeholder import observation
from harness.kube.objects import Object, condition, uid_of
from harness.kube.operator import inspection_of
from harness.kube.pods.cluster import Cluster
from harness.kube.pods.pod import Pod
from harness.kube.pods.queued_job import QueuedJob
from harness.kube.upgrade.operator import UPGRADE, UpgradeKeys


def _restarts(pod: Object) -> int:
    return sum(one.get("restartCount", 0) for one in dig(pod, "status", "containerStatuses", default=[]))


@observation
def _changes(before: dict[str, str], after: dict[str, str]) -> str:
    if changed := [name for name in before if after.get(name, before[name]) != before[name]]:
        return ", ".join(f"{name} {before[name]} to {after[name]}" for name in changed)
    same = ", ".join(f"{name} {version}" for name, version in after.items())
    message = f"The upgrade command changed no version that can be seen ({same}), so nothing was tested."
    raise Inconclusive(message, code="upgrade")


@declares(needs=[Need.KUEUE, UPGRADE])
class LiveUpgrade:
    """Runs `cluster.upgrade.command` under the case's work."""

    def __init__(self, cluster: Cluster) -> None:
        upgrade = cluster.settings.of(UpgradeKeys).upgrade
        assert upgrade
        self._cluster, self._command = cluster, upgrade.command
        self._pods: dict[Pod, int] = {}
        self._jobs: dict[QueuedJob, tuple[str, bool]] = {}

    @observation
    def remember(self, pods: Sequence[Pod], jobs: Sequence[QueuedJob]) -> None:
        """Note the state of the pods and jobs that must live through the upgrade."""
        self._pods = {pod: _restarts(pod.obj) for pod in pods}
        self._jobs = {job: self._standing(job) for job in jobs}

    def run(self) -> str:
        """Run the command, and return the versions that changed. Nothing ends it: half an upgrade is worse
        than a slow one.
        """
        cluster, client = self._cluster, self._cluster.client
        before, patience = self._versions(), client.outage
        cluster.case.doubts.insert(0, self._expired)
        client.outage = math.inf  # the watches sit out an API server that is being replaced
        try:
            with waiting_for("the upgrade command to end"):
                code, text = cluster.run_command(self._command)
        except OSError as error:
            message = f"cluster.upgrade.command could not be started: {error}"
            raise Inconclusive(message, code="bad_input") from None
        finally:
            client.outage = patience
        attach("upgrade.log", text)
        if code:
            last_lines = "\n".join(redact(text).splitlines()[-8:])
            raise Inconclusive(f"The upgrade command exited with {code}:\n{last_lines}", code="upgrade")
        return _changes(before, self._versions())

    def wait_accepted(self, manifest: Object) -> None:
        """Wait until a dry run of this job is accepted, which passes through every webhook that a new job
        would meet.
        """
        cluster = self._cluster

        def refusal() -> str:
            try:
                cluster.dry_run(manifest)
            except Failure as failure:
                return str(failure)
            except KubeError:
                return "the API server does not answer"
            return ""

        what, deadline = "the cluster to take a new job", cluster.deadline("admit")
        cluster.observer.poll(what, refusal, lambda words: not words, deadline)
        cluster.observer.ignore_gaps()

    def require_pods_undisturbed(self) -> None:
        """See that the remembered pods go on running. That takes a while, since a new controller acts only
        once it has read what is there.
        """

        def disturbed() -> str | None:
            for pod, restarts in self._pods.items():
                if pod.leaving or pod.ending or _restarts(pod.obj) > restarts:
                    return f"pod {pod.name} {'was deleted' if pod.leaving else 'stopped or restarted'}"
            return None

        self._cluster.observer.settle()
        self._cluster.holds("the pods that ran before go on running", disturbed)

    def require_places_kept(self) -> None:
        """Fail unless each remembered job has the Workload that it had, and holds quota or waits as it did."""
        self._cluster.observer.settle()
        for job, (uid, holding) in self._jobs.items():
            now_uid, now_holding = self._standing(job)
            if now_uid != uid:
                how = f"lost its {job.admission.kind}"
            elif now_holding != holding:
                how = "lost its quota" if holding else "was admitted over quota"
            else:
                continue
            message = f"In the upgrade, {job.title} {how}: {job.describe()}"
            raise Failure(message, expected="it keeps its place", observed=how)

    def _expired(self) -> Inconclusive | None:
        """The case's pods end by themselves, which is no doing of the upgrade's."""
        case = self._cluster.case
        if case.timeline.now() < self._cluster.lifetime:
            return None
        return Inconclusive(
            f"The case's pods end after {case.target.deadline('expiry')}, and the case took longer. "
            "Set that above the time that the upgrade takes.",
            code="upgrade",
        )

    @staticmethod
    def _standing(job: QueuedJob) -> tuple[str, bool]:
        return uid_of(job.workload) if job.workload else "", bool(condition(job.workload, "QuotaReserved"))

    @observation
    def _versions(self) -> dict[str, str]:
        return dict(inspection_of(self._cluster.client, self._cluster.case.target).facts.versions)
