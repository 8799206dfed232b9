"""The kernel that a sandboxed pod finds, against the one that a plain pod finds on the same node."""

from dataclasses import dataclass

from harness.core.capabilities import Need
from harness.core.cases.footprint import declares
from harness.core.errors import Failure, Inconclusive
from harness.kube.case.placeholder import observation
from harness.kube.objects import Object
from harness.kube.operators.sandbox.operator import SandboxFacts
from harness.kube.pods.cluster import Cluster
from harness.kube.pods.single import Pods
from harness.kube.pods.spec import Program


@dataclass(frozen=True)
class KernelSeen:
    """The kernel that a pod found, and its node."""

    node: str
    release: str
    build: str | None
    boot_id: str | None

    def __str__(self) -> str:
        return f"kernel {self.release} with boot id {self.boot_id or '(none)'}"


def judge_apart(inside: KernelSeen, outside: KernelSeen) -> None:
    """Kata's kernel may have the node's release, and a release can be faked, so the boot id decides."""
    if inside.boot_id and inside.boot_id == outside.boot_id:
        message = f"The sandboxed pod and a plain one on node {inside.node} both run on {outside}."
        raise Failure(message, expected="another kernel", observed=str(inside))
    by_boot_id = inside.boot_id and outside.boot_id
    if not by_boot_id and (inside.release == outside.release or inside.build == outside.build):
        message = f"With no boot id, nothing tells the sandbox's {inside} from the node's {outside}."
        raise Inconclusive(message)


@declares(needs=[Need.PODS, Need.SANDBOX], creates=["ConfigMap", "Pod"])
class Sandboxes:
    """Starts pods in and beside the sandboxed RuntimeClass."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._facts = cluster.facts.of(SandboxFacts)

    def kernel_inside(self) -> KernelSeen:
        """The kernel that a pod in the sandbox finds."""
        return self._kernel("sandboxed", {"runtimeClassName": self._facts.runtime_class})

    def kernel_beside(self, inside: KernelSeen) -> KernelSeen:
        """The kernel that a plain pod finds on the same node."""
        # The class adds its tolerations only to its own pods.
        tolerations = [*self._cluster.settings.tolerations, *self._facts.tolerations]
        return self._kernel("plain", {"tolerations": tolerations}, inside.node)

    @observation
    def confirm_apart(self, inside: KernelSeen, outside: KernelSeen) -> None:
        """Fail unless the two are different kernels."""
        judge_apart(inside, outside)

    def _kernel(self, part: str, pod_spec: Object, node: str | None = None) -> KernelSeen:
        pod = Pods(self._cluster).start(part, Program("surroundings", node=node, pod_spec=pod_spec))
        seen = pod.wait_event("kernel", "the pod to name its kernel")
        return KernelSeen(pod.node, seen.release, seen.build, seen.boot_id)
