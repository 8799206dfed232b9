"""A folder on ReadWriteMany storage, seen through pods that mount it."""

import time
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, TypeVar

from harness.core.errors import Failure, Inconclusive
from harness.core.waiting import Overdue, poll
from harness.kube.channel import Channel
from harness.kube.cluster import Cluster
from harness.kube.objects import name_of
from harness.kube.pod import Pod
from harness.kube.pod_spec import Program
from harness.kube.pods import Pods
from harness.kube.rehearsal import unknown

T = TypeVar("T")
_AGENT_LABEL = "mlconform.dev/agent"
_VERSIONS_TO_SEE = 3
_EARLY_SECONDS = 2


class Agent:
    """A pod through which the harness reads and writes the folder, and calls Services."""

    def __init__(self, cluster: Cluster, pod: Pod) -> None:
        self.pod = pod
        self._cluster = cluster
        command = ["python3", "-u", "-m", "payload.agent"]
        self._channel = Channel(cluster.client, cluster.path("Pod", pod.name), pod.container, command)
        cluster.case.stack.callback(self._channel.close)

    def call(self, operation: str, *arguments: object) -> Any:
        if self._cluster.rehearsal is not None:
            return unknown()
        reply = self._channel.ask([operation, *arguments], self._still_there)
        if "error" in reply:
            message = f"The volume refused to {operation} on {self.pod.node}: {reply['error']}"
            raise Failure(message, expected="a writable volume", observed=reply["error"])
        return reply["value"]

    def write(self, name: str, text: str) -> None:
        self.call("write", name, text)

    def read(self, name: str) -> str | None:
        return self.call("read", name)  # type: ignore[no-any-return]

    def _still_there(self) -> None:
        self.pod.check()
        if self.pod.gone or self.pod.ending:
            raise Inconclusive(f"The pod that looks at the volume ended: {self.pod.describe()}")


class SharedVolume:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.folder = f"{cluster.run_name}-{cluster.holder}"
        self.path = f"/data/{self.folder}"
        # For a runtime whose checkpoints do not carry our marker.
        self.checkpoint_pattern: str | None = None

    @cached_property
    def claim(self) -> str:
        cluster, settings = self._cluster, self._cluster.settings
        if not settings.claim:
            return name_of(cluster.apply("claim", "data", storage_class=settings.storage_class))
        # A folder has no labels, so this stands for it: removing it removes the folder first.
        cluster.create(cluster.render("config-map", self.folder, data={"claim": settings.claim}))
        return settings.claim

    @cached_property
    def agent(self) -> Agent:
        return self._reach(self.request())

    def request(self) -> str:
        """Ask for the volume and the pod that looks at it, so that they start while the case goes on."""
        return self._cluster.once("volume's agent", lambda: self._submit("volume"))

    def open(self) -> None:
        """See the volume mounted and writable."""
        self.agent.write("opened", "")

    def mount(self, part: str, *, apart: bool = False, node: str | None = None) -> Agent:
        """A new pod on the volume. With `apart`, on a node that has none of the others."""
        return self._reach(self._submit(part, apart=apart, node=node))

    def _submit(self, part: str, *, apart: bool = False, node: str | None = None) -> str:
        mark: Mapping[str, str] = {_AGENT_LABEL: self.folder}
        program = Program(env={"FOLDER": self.path}, claim=self.claim, avoid=mark if apart else {}, node=node)
        # Avoidance works both ways, so a pod that must join a given node goes unmarked.
        return Pods(self._cluster).submit(part, program, {} if node else mark, "agent")

    def _reach(self, pod: str) -> Agent:
        agent = Agent(self._cluster, Pods(self._cluster).wait_started(pod))
        agent.call("prepare")
        return agent

    def checkpoints(self) -> dict[int, bool]:
        """Each checkpoint's step, and whether it is complete."""
        return {row[0]: row[1] for row in self.agent.call("steps", self.checkpoint_pattern)}

    def ahead_of_kubelet(self, pod: Pod, read: Callable[[], T]) -> T | None:
        """What `read` finds of a pod's work before the kubelet, which is up to a second late, reports it.

        Where it finds nothing, as on a slower cluster, the usual waits and their deadlines follow.
        """
        end = time.monotonic() + _EARLY_SECONDS
        while self._cluster.rehearsal is None and not (pod.started or pod.leaving) and time.monotonic() < end:
            if pod.node and (found := read()):
                self._cluster.note_running(pod)
                return found
            time.sleep(0.05)
        return None

    def wait_checkpoint(self, pod: Pod, at_least: int = 1, deadline: str = "payload") -> int:
        """The step of the newest complete checkpoint, once there is one from `at_least` on. `pod` writes them."""

        def newest(seen: dict[int, bool]) -> int:
            return max((step for step, complete in seen.items() if complete), default=0)

        def ended(_: object) -> str | None:
            pod.check()
            return pod.describe() if pod.ending and not pod.leaving else None

        seen = poll(
            f"a complete checkpoint of step {at_least} or later on the volume",
            self.checkpoints,
            lambda seen: newest(seen) >= at_least,
            self._cluster.deadline(deadline),
            hopeless=ended,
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
        if self._cluster.rehearsal is None:
            what, deadline = (
                f"a torn checkpoint of step {step} on the volume",
                self._cluster.deadline("visible"),
            )
            poll(what, self.checkpoints, lambda seen: seen.get(step) is False, deadline)

    def wait_visible(self, reader: Agent, name: str, text: str) -> None:
        """Wait for another node's write. If it does not come, a fresh mount tells "late" from "never"."""
        if self._cluster.rehearsal is not None:
            return
        what, deadline = f"the write to show on {reader.pod.node}", self._cluster.deadline("visible")
        try:
            poll(what, lambda: reader.read(name), lambda seen: seen == text, deadline, describe=repr)
        except Overdue as overdue:
            late = self.mount("fresh", node=reader.pod.node).read(name) == text
            verdict = (
                "late: a new pod on that node sees it"
                if late
                else "never: a new pod on that node lacks it too"
            )
            raise Failure(f"{overdue}. It came {verdict}.", expected=text, observed=verdict) from None

    def reads_during_renames(self, writer: Agent, reader: Agent) -> list[str]:
        """What one node reads while the other keeps renaming new versions over a file."""
        reads: list[str] = []
        if self._cluster.rehearsal is not None:
            return reads

        def sample() -> set[str]:
            writer.call("churn", "renamed", True)  # also after a cut, which ends the writer's process
            reads.extend(reader.call("sample", "renamed", 100))
            return set(reads)

        deadline = self._cluster.deadline("visible")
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
