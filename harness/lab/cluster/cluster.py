"""Brings Kubernetes up in the order that is quickest, and lends it to the components that run in it."""

import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path
from typing import Any

from harness.core.errors import Inconclusive
from harness.core.support.nested import dig
from harness.lab.cluster import control_plane, images, trial_pod
from harness.lab.cluster.api import LabApi, Object, kube_object
from harness.lab.cluster.daemons import Daemons
from harness.lab.cluster.network import GATEWAY, KUBERNETES_SERVICE, Isolated, Loopback
from harness.lab.cluster.node import LabNode
from harness.lab.cluster.pki import Authority
from harness.lab.install import debian
from harness.lab.install.kubernetes import KubernetesPrograms
from harness.lab.supervisor.part import PartContext

ACCELERATORS = 8
RESIDENT = "production"
"""The namespace of a tenant that was there before any run."""

_PER_ACCELERATOR = {"gpu": 1, "gpualloc": 1, "gpucores": 100, "gpumem": 16384}
_CONTROLLERS = ("controller-manager", "scheduler")
# A kubelet this close can ask for a pod's claim before the Node authorizer knows that the pod is its own.
# It is refused, and the pod then waits 10 s or more. RBAC has no such race.
_NODE_RIGHTS = kube_object(
    "rbac.authorization.k8s.io/v1",
    "ClusterRoleBinding",
    "lab-nodes",
    roleRef={"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "system:node"},
    subjects=[{"apiGroup": "rbac.authorization.k8s.io", "kind": "Group", "name": "system:nodes"}],
)


class LabCluster:
    """What an add-on's `crds` and `start` are given."""

    def __init__(self, ctx: PartContext, programs: KubernetesPrograms, nodes: int) -> None:
        self.ctx = ctx
        self.programs = programs
        self.has_nodes = nodes > 0
        self._began = time.monotonic()
        self._nodes = [LabNode(ctx, number) for number in range(1, nodes + 1)]
        self._joined: Future[None] | None = None
        self.network = Isolated(ctx, debian.install(ctx.say) / "bin" / "busybox") if nodes else Loopback()
        self.api_port = ctx.free_port()
        self.network.forward(self.api_port)
        self.server = f"https://127.0.0.1:{self.api_port}"
        addresses = ["127.0.0.1", GATEWAY, KUBERNETES_SERVICE, *(node.address for node in self._nodes)]
        self.authority = Authority(ctx.folder / "pki", addresses, self.server)
        self.kubeconfig = self.authority.kubeconfig("admin")
        self.api = LabApi(self.server, self.authority.folder, "admin")
        self.daemons = Daemons(ctx, self.network)
        self.daemons.known |= control_plane.describe(
            control_plane.ControlPlane(
                ctx, programs, self.network, self.authority, self.daemons, self.api, self.api_port
            )
        )
        self.volumes = ctx.folder / "volumes"
        """A folder that every node sees as /run/lab/volumes."""
        self.volumes.mkdir()
        self.republish: Callable[[], None] = lambda: None
        """Rewrites the lab's target, after an add-on has changed the `Started` that it returned."""

    @property
    def nodes(self) -> Sequence[LabNode]:
        """Waits until they are ready, since add-ons start while they join."""
        if self._joined:
            self._joined.result()
        return self._nodes

    def start_api(self) -> None:
        self.daemons.start("etcd")
        self.daemons.launch("apiserver")
        background = ThreadPoolExecutor()
        booted = background.submit(self._boot_nodes)
        self.daemons.wait("apiserver")
        self.reached("the API server is ready")
        self._joined = background.submit(self._join_nodes, booted)

    def launch_controllers(self) -> None:
        for name in _CONTROLLERS:
            self.daemons.launch(name)

    def wait_ready(self) -> None:
        for name in _CONTROLLERS:
            self.daemons.wait(name)
        self.ctx.wait_until(
            "the default service account",
            lambda: self.api.get("/api/v1/namespaces/default/serviceaccounts/default"),
            log="controller-manager",
        )
        if self.nodes:
            trial_pod.judge(self.ctx, self.api, self.nodes[0].name)
        self.reached(f"the cluster is ready, with {len(self.nodes)} nodes")

    def apply(self, objects: Iterable[Object]) -> None:
        for body in objects:
            # An object may name an earlier one, of which a webhook's cache has yet to learn.
            self.ctx.wait_until(
                f"its {body['kind']} to be accepted", partial(self.api.apply, body), 60, log="apiserver"
            )

    def add_residents(self, *objects: Object) -> None:
        """Somebody else's objects, which a cluster holds unless it was asked to be empty."""
        if self.ctx.setup.residents:
            self.apply([kube_object("v1", "Namespace", RESIDENT), *objects])

    def install_crds(self, crds: Sequence[Object]) -> None:
        def install(crd: Object) -> None:
            path = f"/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{crd['metadata']['name']}"
            if self.api.find(path):
                self.api.apply(crd)
            else:
                self.api.create(crd)  # much cheaper than an apply, which tracks each field's owner
            self.wait_for_condition(path, "Established")

        together(partial(install, crd) for crd in crds)

    def wait_for_condition(self, path: str, kind: str, log: str = "apiserver") -> None:
        def holds() -> bool:
            conditions = self.api.get(path)["status"].get("conditions") or []
            return any(each["type"] == kind and each["status"] == "True" for each in conditions)

        self.ctx.wait_until(f"{path.rpartition('/')[2]} to be {kind}", holds, 180, log=log)

    def set_accelerators(self, count: int = ACCELERATORS, node: str | None = None) -> None:
        counted = {f"nvidia.com/{name}": str(count * each) for name, each in _PER_ACCELERATOR.items()}
        for name in [node] if node else [each.name for each in self._nodes]:
            status = {"capacity": counted, "allocatable": counted}
            self.api.patch(f"/api/v1/nodes/{name}/status", {"status": status})

    def stop_node(self, node: str) -> None:
        self._node(node).power_off()

    def start_node(self, node: str) -> None:
        """Returns once the control plane has heard from it again. A node that is on stays as it is."""
        lease = f"/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/{node}"

        def renewed() -> object:
            """A node that was stopped soon after its start has no Lease yet."""
            return dig(self.api.find(lease), "spec", "renewTime")

        if self._node(node).is_off:
            before = renewed()
            self._node(node).power_on(self.authority, self.api_port)
            self.ctx.wait_until(f"{node} to report", lambda: renewed() != before, log=f"{node}-kubelet")
            self.wait_for_condition(f"/api/v1/nodes/{node}", "Ready", f"{node}-kubelet")
            self._restore_accelerators(node)

    def reconfigure(self, patch: Object | None = None) -> None:
        """`node_grace` is how long a silent node stays unmarked. With None, each node is on again too."""
        for node in [] if patch else self.nodes:
            self.start_node(node.name)
        grace = [f"--node-monitor-grace-period={patch['node_grace']}"] if patch else []
        self.daemons.start("controller-manager", grace)

    def _restore_accelerators(self, node: str) -> None:
        """A kubelet that starts sets to zero the resources for which it has no device plugin."""

        def hold() -> bool:
            had = self.api.get(f"/api/v1/nodes/{node}")["status"]["allocatable"].get("nvidia.com/gpu") != "0"
            self.set_accelerators(node=node)
            return bool(had)

        self.ctx.wait_until(f"the accelerators of {node}", hold)

    def _node(self, name: str) -> LabNode:
        if found := next((node for node in self.nodes if node.name == name), None):
            return found
        raise Inconclusive(
            f"It has no node {name!r}. Choose from: {', '.join(node.name for node in self.nodes)}."
        )

    def load_image(self, path: str | Path) -> None:
        if not self._nodes:
            raise Inconclusive("It has no nodes to load an image on. Start the lab as root.")
        together(partial(node.load_image, Path(path)) for node in self._nodes)

    def reached(self, milestone: str) -> None:
        print(f"{time.monotonic() - self._began:5.1f} s: {milestone}")

    def _boot_nodes(self) -> None:
        if isinstance(self.network, Isolated):
            for node in self._nodes:
                node.boot(self.programs, self.network, self.authority, self.volumes)
            for image in (images.PAUSE, images.PYTHON):
                self.load_image(images.archive(image, self.ctx.say))
            self.reached("the nodes have their images")

    def _join_nodes(self, booted: Future[None]) -> None:
        booted.result()
        if not self._nodes:
            return
        self.apply([_NODE_RIGHTS])
        for node in self._nodes:
            node.start_kubelet(self.authority, self.api_port)
        self.daemons.launch("coredns")
        for node in self._nodes:
            self.wait_for_condition(f"/api/v1/nodes/{node.name}", "Ready", f"{node.name}-kubelet")
        self.apply(trial_pod.objects(self._nodes[0].name))
        self.daemons.launch("kube-proxy")
        self.set_accelerators()
        for name in ("coredns", "kube-proxy"):
            self.daemons.wait(name)
        self.reached("the nodes are ready")


def together(jobs: Iterable[Callable[[], Any]]) -> None:
    """Runs the jobs side by side, and raises the first error without waiting for the others."""
    pool = ThreadPoolExecutor(max_workers=32)
    started = [pool.submit(job) for job in jobs]
    pool.shutdown(wait=False)
    for job in wait(started, return_when=FIRST_EXCEPTION).done:
        job.result()
