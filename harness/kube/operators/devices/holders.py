"""Pods that hold a device and say what they find."""

from harness.core.capabilities import Need
from harness.core.cases.footprint import declares
from harness.core.timeline import not_checked
from harness.kube.case.placeholder import observation
from harness.kube.operators.devices import isolation, versions
from harness.kube.operators.devices.facts import DeviceFacts
from harness.kube.operators.devices.isolation import DeviceView
from harness.kube.operators.kubernetes.nodes import HOSTNAME
from harness.kube.pods.cluster import Cluster
from harness.kube.pods.pod import Pod
from harness.kube.pods.single import Pods
from harness.kube.pods.spec import Program


@declares(needs=[Need.PODS, Need.ACCELERATOR, Need.DEVICE], creates=["ConfigMap", "Pod"])
class DeviceHolders:
    """Starts pods on accelerators, and judges what they find there."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._facts = cluster.facts.of(DeviceFacts)

    def start_on(self, node: str | None) -> Pod:
        """A started pod that holds one accelerator of this node."""
        return Pods(self._cluster).start("holder", Program("surroundings", node=node), accelerator=True)

    def start_two_on_one_node(self) -> list[Pod]:
        """Two started pods on one node, each with an accelerator. It needs `Need.TWO_DEVICES`."""
        hosts = {"key": HOSTNAME, "operator": "In", "values": self._facts.hosts_with_two}
        required = {"nodeSelectorTerms": [{"matchExpressions": [hosts]}]}
        spec = {"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}}
        first = Pods(self._cluster).start("holder", Program("surroundings", pod_spec=spec), accelerator=True)
        return [first, self.start_on(first.node)]

    @observation
    def confirm_versions(self, pod: Pod) -> str:
        """The versions that the pod finds, in words, once they are seen to be those that its node advertises."""
        found = pod.wait_event("versions", "the pod to ask the driver for its version")
        node = self._facts.versions[pod.node]
        versions.judge_versions(pod.node, node.advertised, vars(found))
        if self._facts.slices_hidden:
            not_checked("The versions in DRA attributes", "This user may not list ResourceSlices.")
        if found.cuda and not any(software == "cuda" for software, _, _ in node.advertised):
            why = f"Node {pod.node} advertises none. NVIDIA's feature discovery adds it."
            not_checked("The CUDA version", why)
        by_name = {"driver": found.driver, "cuda": found.cuda, "container_runtime": node.container_runtime}
        return ", ".join(f"{name} {version}" for name, version in by_name.items() if version)

    @observation
    def confirm_each_sees_one(self, pods: list[Pod]) -> str:
        """Fail unless each pod can reach exactly one device. Returns those, in words."""
        views = _views(pods)
        isolation.judge_each_sees_one(views, next(iter(self._cluster.accelerator)))
        return " and ".join(view.devices[0] for view in views.values())

    @observation
    def confirm_different(self, pods: list[Pod]) -> None:
        """Fail if the two pods have the same device."""
        isolation.judge_different(_views(pods))


def _views(pods: list[Pod]) -> dict[str, DeviceView]:
    seen = {pod.name: pod.wait_event("devices", "the pod to list its devices") for pod in pods}
    return {name: DeviceView(event.ids, event.files) for name, event in seen.items()}
