"""Single pods."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from harness.core.capabilities import Need
from harness.core.cases.footprint import declares
from harness.core.errors import Failure, Missing, Skip
from harness.kube.case.refusals import Rejected
from harness.kube.objects import name_of
from harness.kube.pods.cluster import ClusterFixture
from harness.kube.pods.pod import Pod
from harness.kube.pods.spec import Program


@declares(needs=[Need.PODS], creates=["ConfigMap", "Pod"])
class Pods(ClusterFixture):
    """Runs single pods."""

    def submit(self, part: str, program: Program, labels: Mapping[str, str] | None = None) -> str:
        """Create a pod whose name ends in `part`, and return that name without waiting."""
        cluster = self._cluster
        return name_of(cluster.create(cluster.pod_manifest(cluster.name(part), program, labels)))

    def wait_started(self, name: str) -> Pod:
        """The pod that `submit` named, once it has started."""
        return self._cluster.wait_started(name)[0]

    def start(
        self,
        part: str,
        program: Program,
        *,
        accelerator: bool = False,
        labels: Mapping[str, str] | None = None,
    ) -> Pod:
        """Create a pod whose name ends in `part`, and wait until it has started. With `accelerator` it holds
        one.
        """
        sized = replace(program, accelerator=self._cluster.accelerator) if accelerator else program
        return self.wait_started(self.submit(part, sized, labels))

    def remove(self, *pods: Pod) -> None:
        """Delete these pods, and wait until they have gone."""
        for pod in pods:
            self._cluster.delete("Pod", pod.name)
        for pod in pods:
            pod.wait_gone()

    def _computing(self) -> Program:
        settings = self._cluster.settings
        on_amd = next(iter(settings.accelerator.resources)).startswith("amd.com/")
        if on_amd and not settings.images.torch:
            remedy = "Set cluster.images.torch to an image with PyTorch for ROCm."
            raise Skip(Missing.NOT_CONFIGURED, "AMD gives a pod no library to compute with", remedy)
        return Program("cuda", torch=on_amd)

    def start_computing(self, numbers: Sequence[int]) -> Pod:
        """A pod that holds one accelerator and squares these numbers on it. Its event `devices` has the result."""
        return self.start("with", replace(self._computing(), args=list(map(str, numbers))), accelerator=True)

    def devices_seen_beside(self, neighbour: Pod) -> int | None:
        """How many devices a pod sees that runs on the same node and asks for none. None if the site allows
        no such pod.
        """
        # CUDA images set this, and a leaky runtime then hands over every device.
        program = replace(self._computing(), env={"NVIDIA_VISIBLE_DEVICES": "all"}, node=neighbour.node)
        try:
            name = self.submit("without", program)
        except Rejected:
            return None
        try:
            return int(self.wait_started(name).wait_event("devices", "the pod to count its devices").count)
        except Failure:
            if any(pod.refused_by_runtime for pod in self._cluster.pods_of(name)):
                return 0  # a hardened node keeps the devices from it by not running it
            raise
