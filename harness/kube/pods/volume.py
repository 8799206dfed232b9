"""A folder on ReadWriteMany storage, seen through pods that mount it."""

import json
from dataclasses import replace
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
    """A folder of the case's own on ReadWriteMany storage, which teardown removes.

    `folder` is its name, and `path` where a pod finds it that has `Program(claim=volume.claim)`.
    """

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.folder = f"{cluster.run_name}-{cluster.case_tag}"
        self.path = f"/data/{self.folder}"
        self.keeps_off: str | None = None  # a node that the case will stop

    @cached_property
    def claim(self) -> str:
        """The name of the PersistentVolumeClaim: the target's, or one that the run makes on first use."""
        cluster, settings = self._cluster, self._cluster.settings
        cluster.set_up_run()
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
        """The pod through which the case reads and writes the folder, started on first use."""
        return self._reach(self.request())

    def request(self) -> str:
        """Ask for the volume and its `agent` without waiting, so that they start while the case goes on.
        Returns that pod's name.
        """
        return self._cluster.once("volume's agent", lambda: self._submit("volume"))

    def wait_bound(self) -> None:
        """Wait until the volume exists. A job that is admitted before that holds quota for nothing, and may
        be evicted.
        """
        self._wait_bound(self.request())

    def open(self) -> None:
        """Wait until the volume is mounted, and see that it is writable."""
        self.agent.write("opened", "")

    def mount(self, part: str, *, apart: bool = False, node: str | None = None) -> VolumeAgent:
        """One more pod on the folder: with `apart` on a node that has none of the others, or on the given
        `node`.
        """
        return self._reach(self._submit(part, apart=apart, node=node))

    def _submit(self, part: str, *, apart: bool = False, node: str | None = None) -> str:
        mark = {_AGENT_LABEL: self.folder}
        program = Program(env={"FOLDER": self.path}, claim=self.claim, node=node, helpers=["agent"])
        if self.keeps_off and not node:
            term = {
                "matchFields": [{"key": "metadata.name", "operator": "NotIn", "values": [self.keeps_off]}]
            }
            required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
            program = replace(program, pod_spec={"affinity": {"nodeAffinity": required}})
        # Avoidance works both ways, so a pod that must join a given node goes unmarked.
        return Pods(self._cluster).submit(
            part, replace(program, avoid=mark if apart else {}), {} if node else mark
        )

    def _wait_bound(self, first_pod: str) -> None:
        cluster, name = self._cluster, self.claim
        if cluster.settings.claim:
            return
        kind, selectors = "PersistentVolumeClaim", {"fieldSelector": f"metadata.name={name}"}
        watch = cluster.once("claim", lambda: cluster.observer.watch(kind, cluster.path(kind), selectors))

        def settled() -> bool:
            bound = any(dig(claim, "status", "phase") == "Bound" for claim in watch.live.values())
            # Some classes provision only for a pod that can be placed; the wait for that pod tells why not.
            return bound or any(pod.lacks_room for pod in cluster.pods_of(first_pod))

        def last_seen() -> str:
            pods = "".join(f"; {pod.describe()}" for pod in cluster.pods_of(first_pod))
            storage_class = cluster.settings.storage_class
            return f"claim {name} of storage class {storage_class} is not bound{cluster.warnings_about(name)}{pods}"

        def refused() -> str | None:
            return last_seen() if "code = InvalidArgument" in cluster.warnings_about(name) else None

        cluster.wait_ungated(first_pod)
        cluster.wait("the volume to be provisioned", settled, "volume", last_seen, refused)

    def _reach(self, pod: str) -> VolumeAgent:
        self._wait_bound(pod)
        agent = VolumeAgent(self._cluster, self._cluster.wait_started(pod)[0], "agent")
        agent.call("prepare")
        return agent

    def checkpoints(self) -> dict[int, bool]:
        """The step of each checkpoint that a `Recipe` has left, and whether it is complete."""
        return {row[0]: row[1] for row in self.agent.call("steps")}

    def wait_checkpoint(self, pod: Pod, at_least: int = 1, deadline: str = "payload") -> int:
        """The step of the newest complete checkpoint, once there is one from `at_least` on. `pod` writes them."""

        def newest(seen: dict[int, bool]) -> int:
            return max((step for step in seen if seen[step]), default=0)

        what = f"a complete checkpoint of step {at_least} or later on the volume"
        describe = "complete by step: {}".format
        return newest(
            pod.poll(what, self.checkpoints, lambda seen: newest(seen) >= at_least, describe, deadline)
        )

    def newest_complete_checkpoint(self, stopped: Pod) -> int:
        """The step of the newest complete checkpoint of a pod that has stopped. Another node may see its last
        save late, so this waits for that.
        """
        claimed = next(iter(stopped.events("stopped")), None)
        return self.wait_checkpoint(stopped, getattr(claimed, "saved", 0) or 1, "visible")

    def wait_torn(self, step: int) -> None:
        """See that a checkpoint's folder is there and is not complete."""
        what, deadline = f"a torn checkpoint of step {step} on the volume", self._cluster.deadline("visible")
        self._cluster.observer.poll(what, self.checkpoints, lambda seen: seen.get(step) is False, deadline)

    def wait_visible(self, reader: VolumeAgent, name: str, text: str) -> None:
        """Wait until `reader` finds this text in a file that another node wrote. A failure says whether it
        came late or never.
        """
        what, deadline = f"the write to show on {reader.pod.node}", self._cluster.deadline("visible")
        poll = self._cluster.observer.poll
        try:
            poll(what, lambda: reader.read(name), lambda seen: seen == text, deadline, describe=repr)
        except Overdue as overdue:
            if self.mount("fresh", node=reader.pod.node).read(name) == text:
                verdict = "late: a new pod on that node sees it"
            else:
                verdict = "never: a new pod on that node lacks it too"
            raise Failure(f"{overdue}. It came {verdict}.", expected=text, observed=verdict) from None

    def reads_during_renames(self, writer: VolumeAgent, reader: VolumeAgent) -> list[str]:
        """What `reader` finds while `writer` keeps renaming new versions over a file: for each read a letter,
        `torn` or `missing`.
        """
        reads: list[str] = []

        def sample() -> set[str]:
            writer.call("churn", "renamed", True)  # also after a cut, which ends the writer's process
            reads.extend(reader.call("sample", "renamed", 100))
            return set(reads)

        poll, deadline = self._cluster.observer.poll, self._cluster.deadline("visible")
        writer.call("churn", "renamed", True)
        poll(
            "the file to show",
            lambda: reader.call("sample", "renamed", 1),
            lambda s: s != ["missing"],
            deadline,
        )
        poll(
            "the reader to see several versions", sample, lambda seen: len(seen) >= _VERSIONS_TO_SEE, deadline
        )
        writer.call("churn", "renamed", False)
        return reads
