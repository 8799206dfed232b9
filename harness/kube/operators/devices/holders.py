"""Pods that hold a device and say what they find."""

from harness.core.capabilities import Need
from harness.core.cases.footprint import declares
from harness.core.timeline import not_checked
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

    def start_on(self, node: str | None) -> Pod:
        return Pods(self._cluster).start("holder", Program("surroundings", node=node), accelerator=True)

    def start_two_on_one_node(self) -> list[Pod]:
        hosts = {
            "key": HOSTNAME,
            "operator": "In",
            "values": self._cluster.facts.of(DeviceFacts).hosts_with_two,
        }
        required = {"nodeSelectorTerms": [{"matchExpressions": [hosts]}]}
        spec = {"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}}
        first = Pods(self._cluster).start("holder", Program("surroundings", pod_spec=spec), accelerator=True)
        return [first, self.start_on(first.node)]

    def confirm_versions(self, pod: Pod) -> dict[str, str]:
        """The versions that the pod finds, once they are seen to be those that its node advertises."""
        found = pod.wait_event("versions", "the pod to ask the driver for its version")
        if self._cluster.previewing:
            return {}
        node = self._cluster.facts.of(DeviceFacts).versions[pod.node]
        versions.judge_versions(pod.node, node.advertised, vars(found))
        if self._cluster.facts.of(DeviceFacts).slices_hidden:
            not_checked("The versions in DRA attributes", "This user may not list ResourceSlices.")
        if found.cuda and not any(part == "cuda" for part, _, _ in node.advertised):
            not_checked(
                "The CUDA version", f"Node {pod.node} advertises none. NVIDIA's feature discovery adds it."
            )
        facts = {
            "driver": found.driver,
            "cuda": found.cuda,
            "container_runtime": node.container_runtime,
        }
        return {name: value for name, value in facts.items() if value}

    def confirm_each_sees_one(self, pods: list[Pod]) -> list[str]:
        views = self._views(pods)
        isolation.judge_each_sees_one(views, next(iter(self._cluster.accelerator)))
        return [view.devices[0] for view in views.values()]

    def confirm_different(self, pods: list[Pod]) -> None:
        if not self._cluster.previewing:
            isolation.judge_different(self._views(pods))

    def _views(self, pods: list[Pod]) -> dict[str, DeviceView]:
        seen = {pod.name: pod.wait_event("devices", "the pod to list its devices") for pod in pods}
        return (
            {} if self._cluster.previewing else {name: DeviceView(e.ids, e.files) for name, e in seen.items()}
        )
