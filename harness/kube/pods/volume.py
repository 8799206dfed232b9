"""A folder on ReadWriteMany storage, seen through pods that mount it."""

import json
from collections.abc import Mapping
from functools import cached_property

from harness.core.capabilities import Need
from harness.core.cases.footprint import declares
from harness.core.errors import Failure
from harness.core.support.nested import dig
from harness.core.waiting import Overdue
from harness.kube.case.run_scope import RunScope
from harness.kube.pods.cluster import Cluster
from harness.kube.pods.pod import Pod
from harness.kube.pods.single import Pods
from harness.kube.pods.spec import Program
from harness.kube.pods.volume_agent import VolumeAgent

_AGENT_LABEL = "mlconform.dev/agent"
_VERSIONS_TO_SEE = 3


@declares(needs=[Need.PODS, Need.RWX_STORAGE], creates=["PersistentVolumeClaim", "Pod", "ConfigMap"])
class SharedVolume:
    """A folder on ReadWriteMany storage, and a pod that looks at it."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.folder = f"{cluster.run_name}-{cluster.holder}"
        self.path = f"/data/{self.folder}"
        # For a runtime whose checkpoints do not carry our marker.
        self.checkpoint_pattern: str | None = None

    @cached_property
    def claim(self) -> str:
        cluster, settings = self._cluster, self._cluster.settings
        cluster.prepare()
        if not settings.claim:
            # One for the whole run, since a provisioner may take minutes and bill for a terabyte.
            name = f"{cluster.run_name}-data"
            cluster.warning_events.subjects.append(name)

            def create(run: RunScope) -> None:
                run.create(run.render("claim", name, storage_class=settings.storage_class))

            cluster.once_a_run("claim", create)
            return name
        # A folder has no labels, so this stands for it: removing it has a pod remove the folder first.
        plain = cluster.pod_manifest(f"{self.folder}-clear", Program())
        labels = cluster.routed(plain)["metadata"]["labels"].items() - plain["metadata"]["labels"].items()
        marker = {"claim": settings.claim} | ({"labels": json.dumps(dict(labels))} if labels else {})
        cluster.create(cluster.render("config-map", self.folder, data=marker))
        return settings.claim

    @cached_property
    def agent(self) -> VolumeAgent:
        return self._reach(self.request())

    def request(self) -> str:
        """Ask for the volume and the pod that looks at it, so that they start while the case goes on."""
        return self._cluster.once("volume's agent", lambda: self._submit("volume"))

    def wait_bound(self) -> None:
        """A job that is admitted before its volume exists would hold quota for nothing, and may be evicted."""
        self._wait_bound(self.request())

    def open(self) -> None:
        """See the volume mounted and writable."""
        self.agent.write("opened", "")

    def mount(self, part: str, *, apart: bool = False, node: str | None = None) -> VolumeAgent:
        """A new pod on the volume. With `apart`, on a node that has none of the others."""
        return self._reach(self._submit(part, apart=apart, node=node))

    def _submit(self, part: str, *, apart: bool = False, node: str | None = None) -> str:
        mark: Mapping[str, str] = {_AGENT_LABEL: self.folder}
        program = Program(env={"FOLDER": self.path}, claim=self.claim, avoid=mark if apart else {}, node=node)
        # Avoidance works both ways, so a pod that must join a given node goes unmarked.
        return Pods(self._cluster).submit(part, program, {} if node else mark, "agent")

    def _wait_bound(self, first_pod: str) -> None:
        cluster, name = self._cluster, self.claim
        if cluster.settings.claim:
            return
        path, selectors = cluster.path("PersistentVolumeClaim"), {"fieldSelector": f"metadata.name={name}"}
        watch = cluster.once(
            "claim", lambda: cluster.observer.watch("PersistentVolumeClaim", path, selectors)
        )

        def settled() -> bool:
            bound = any(dig(claim, "status", "phase") == "Bound" for claim in watch.live.values())
            # Some classes provision only for a pod that can be placed; the wait for that pod tells why not.
            return bound or any(pod.starved for pod in cluster.pods_of(first_pod))

        def last_seen() -> str:
            pods = "".join(f"; {pod.describe()}" for pod in cluster.pods_of(first_pod))
            storage_class = cluster.settings.storage_class
            return f"claim {name} of storage class {storage_class} is not bound{cluster.warnings_about(name)}{pods}"

        def refused() -> str | None:
            return last_seen() if "code = InvalidArgument" in cluster.warnings_about(name) else None

        cluster.wait_ungated(first_pod, lambda: cluster.pods_of(first_pod))
        cluster.observer.wait(
            "the volume to be provisioned", settled, cluster.deadline("volume"), last_seen, refused
        )

    def _reach(self, pod: str) -> VolumeAgent:
        self._wait_bound(pod)
        agent = VolumeAgent(self._cluster, Pods(self._cluster).wait_started(pod))
        agent.call("prepare")
        return agent

    def checkpoints(self) -> dict[int, bool]:
        """Each checkpoint's step, and whether it is complete."""
        return {row[0]: row[1] for row in self.agent.call("steps", self.checkpoint_pattern)}

    def wait_checkpoint(self, pod: Pod, at_least: int = 1, deadline: str = "payload") -> int:
        """The step of the newest complete checkpoint, once there is one from `at_least` on. `pod` writes them."""

        def newest(seen: dict[int, bool]) -> int:
            return max((step for step in seen if seen[step]), default=0)

        def ended(_: object) -> str | None:
            pod.check()
            return pod.describe() if pod.ending and not pod.leaving else None

        seen = self._cluster.observer.poll(
            f"a complete checkpoint of step {at_least} or later on the volume",
            self.checkpoints,
            lambda seen: newest(seen) >= at_least,
            self._cluster.deadline(deadline),
            terminal=ended,
            describe=lambda seen: f"complete by step: {seen}; {pod.describe()}",
            longest_pause=1,
        )
        return newest(seen)

    def newest_complete_checkpoint(self, stopped: Pod) -> int:
        """After a pod has stopped. Another node may see its last save late, so this waits for that."""
        claimed = next(iter(stopped.events("stopped")), None)
        return self.wait_checkpoint(stopped, getattr(claimed, "saved", 0) or 1, "visible")

    def wait_torn(self, step: int) -> None:
        """See that a checkpoint's folder is there and is not complete."""
        what, deadline = f"a torn checkpoint of step {step} on the volume", self._cluster.deadline("visible")
        self._cluster.observer.poll(what, self.checkpoints, lambda seen: seen.get(step) is False, deadline)

    def wait_visible(self, reader: VolumeAgent, name: str, text: str) -> None:
        """Wait for another node's write. If it does not come, a fresh mount tells "late" from "never"."""
        what, deadline = f"the write to show on {reader.pod.node}", self._cluster.deadline("visible")
        try:
            self._cluster.observer.poll(
                what, lambda: reader.read(name), lambda seen: seen == text, deadline, describe=repr
            )
        except Overdue as overdue:
            late = self.mount("fresh", node=reader.pod.node).read(name) == text
            verdict = (
                "late: a new pod on that node sees it"
                if late
                else "never: a new pod on that node lacks it too"
            )
            raise Failure(f"{overdue}. It came {verdict}.", expected=text, observed=verdict) from None

    def reads_during_renames(self, writer: VolumeAgent, reader: VolumeAgent) -> list[str]:
        """What one node reads while the other keeps renaming new versions over a file."""
        reads: list[str] = []

        def sample() -> set[str]:
            writer.call("churn", "renamed", True)  # also after a cut, which ends the writer's process
            reads.extend(reader.call("sample", "renamed", 100))
            return set(reads)

        deadline = self._cluster.deadline("visible")
        writer.call("churn", "renamed", True)
        self._cluster.observer.poll(
            "the file to show",
            lambda: reader.call("sample", "renamed", 1),
            lambda s: s != ["missing"],
            deadline,
        )
        self._cluster.observer.poll(
            "the reader to see several versions", sample, lambda seen: len(seen) >= _VERSIONS_TO_SEE, deadline
        )
        writer.call("churn", "renamed", False)
        return reads
