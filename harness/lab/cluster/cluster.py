"""Brings the cluster up in the order that is quickest, and changes it on command."""

import json
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import TypeVar

from harness.core.errors import Inconclusive
from harness.lab.cluster import control_plane, debian, images
from harness.lab.cluster.api import Api, Object
from harness.lab.cluster.controllers import kserve_api
from harness.lab.cluster.downloads import Programs
from harness.lab.cluster.network import GATEWAY, KUBERNETES_SERVICE, Isolated, Loopback
from harness.lab.cluster.node import ADDRESSES, Node
from harness.lab.cluster.operators import Operators
from harness.lab.cluster.pki import Authority
from harness.lab.cluster.services import Service, Services
from harness.lab.supervisor import control
from harness.lab.supervisor.part import PartContext

T = TypeVar("T")

ACCELERATORS = 8
_PER_ACCELERATOR = {"gpu": 1, "gpualloc": 1, "gpucores": 100, "gpumem": 16384}
_OWN_CONTROLLERS = ("kserve", "dra")
# A kubelet this close can ask for a pod's claim before the Node authorizer knows that the pod is its own.
# It is refused, and the pod then waits 10 s or more. RBAC has no such race.
_NODE_RIGHTS: Object = {
    "apiVersion": "rbac.authorization.k8s.io/v1",
    "kind": "ClusterRoleBinding",
    "metadata": {"name": "lab-nodes"},
    "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "system:node"},
    "subjects": [{"apiGroup": "rbac.authorization.k8s.io", "kind": "Group", "name": "system:nodes"}],
}


class Cluster:
    def __init__(self, ctx: PartContext, programs: Programs, *, pods: bool) -> None:
        self._ctx = ctx
        self._began = time.monotonic()
        network = Isolated(ctx, debian.install(ctx.say) / "bin" / "busybox") if pods else Loopback()
        port = ctx.free_port()
        if isinstance(network, Isolated):
            network.forward(port)
        self._server = f"https://127.0.0.1:{port}"
        addresses = ["127.0.0.1", GATEWAY, KUBERNETES_SERVICE, *ADDRESSES.values()]
        authority = Authority(ctx.folder / "pki", addresses, self._server)
        self.kubeconfig = authority.kubeconfig("admin")
        self._api = Api(self._server, authority.folder, "admin")
        self._services = Services(ctx, network)
        self._site = control_plane.Site(ctx, programs, network, authority, self._services, self._api, port)
        self._services.known |= control_plane.describe(self._site)
        self.operators = Operators(self._site)
        self._services.known |= self.operators.describe()
        self.volumes = ctx.folder / "volumes"
        self.volumes.mkdir()
        self._nodes = [Node(ctx, name) for name in ADDRESSES] if pods else []

    def start(self) -> None:
        services, background = self._services, ThreadPoolExecutor()
        services.start("etcd")
        services.launch("apiserver")
        booted = background.submit(self._boot_nodes)
        services.wait("apiserver")
        self._reached("the API server is ready")
        joined = background.submit(self._join_nodes, booted)
        self._install_crds()
        self._reached("the CRDs are established")
        # After the CRDs: Trainer exits without them, and the garbage collector looks for new kinds only twice a minute.
        rest = ["kueue", "controller-manager", "trainer", "jobset", "scheduler"]
        for name in rest:
            services.launch(name)
        booted.result()
        services.known["controllers"] = self._own_controllers()
        services.launch("controllers")
        self.operators.register_webhooks()
        self.operators.publish_kueue_configuration()
        joined.result()
        for name in (*rest, "controllers"):
            services.wait(name)
            self._reached(f"{name} is ready")
        self._ctx.wait_until(
            "the default service account",
            lambda: self._api.get("/api/v1/namespaces/default/serviceaccounts/default"),
            log="controller-manager",
        )
        self._reached("the cluster is ready")

    def create(self, objects: Iterable[Object]) -> None:
        for body in objects:
            # An object may name an earlier one, of which a webhook's cache has yet to learn.
            self._ctx.wait_until(
                f"its {body['kind']} to be accepted", partial(self._api.apply, body), 30, log="apiserver"
            )

    def stop_service(self, name: str) -> None:
        if self._checked(name) in _OWN_CONTROLLERS:
            control.call(self._ctx.folder / "controllers.sock", "stop", {"name": name})
        else:
            self._ctx.stop(name)

    def start_service(self, name: str, extra_args: Sequence[str] = ()) -> None:
        """Also restarts one that runs. The extra arguments last until its next start."""
        if self._checked(name) in _OWN_CONTROLLERS:
            control.call(self._ctx.folder / "controllers.sock", "start", {"name": name})
        else:
            self._services.start(name, extra_args)

    def set_accelerators(self, count: int = ACCELERATORS) -> None:
        counted = {f"nvidia.com/{name}": str(count * each) for name, each in _PER_ACCELERATOR.items()}
        for node in self._nodes:
            status = {"capacity": counted, "allocatable": counted}
            self._api.patch(f"/api/v1/nodes/{node.name}/status", {"status": status})

    def load_image(self, path: str | Path) -> None:
        if not self._nodes:
            raise Inconclusive("It has no nodes to load an image on. Start the lab as root.")
        _in_parallel(lambda node: node.load_image(Path(path)), self._nodes)

    def _checked(self, name: str) -> str:
        names = sorted([*self._services.known, *_OWN_CONTROLLERS])
        if name not in names:
            raise Inconclusive(f"It runs no {name!r}. Choose from: {', '.join(names)}.")
        return name

    def _reached(self, milestone: str) -> None:
        print(f"{time.monotonic() - self._began:5.1f} s: {milestone}")

    def _boot_nodes(self) -> None:
        site = self._site
        if isinstance(site.network, Isolated):
            for node in self._nodes:
                node.boot(site.programs, site.network, site.authority, self.volumes)
            for image in (images.PAUSE, images.PYTHON):
                self.load_image(images.archive(image, self._ctx.say))
            self._reached("the nodes have their images")

    def _join_nodes(self, booted: Future[None]) -> None:
        booted.result()
        if not self._nodes:
            return
        self.create([_NODE_RIGHTS])
        for node in self._nodes:
            node.start_kubelet(self._site.authority, self._site.api_port)
        self._services.launch("coredns")
        for node in self._nodes:
            self._wait_for_condition(f"/api/v1/nodes/{node.name}", "Ready", f"{node.name}-kubelet")
        self._services.launch("kube-proxy")
        self.set_accelerators()
        for name in ("coredns", "kube-proxy"):
            self._services.wait(name)
        self._reached("the nodes are ready")

    def _install_crds(self) -> None:
        def install(crd: Object) -> None:
            name = self._api.create(crd)["metadata"]["name"]
            path = f"/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{name}"
            self._wait_for_condition(path, "Established", "apiserver")

        crds = self.operators.crds()
        kserve = kserve_api.definition(_pod_schema(crds))
        _in_parallel(install, [*crds, kserve])
        self.create(kserve_api.installation(kserve))

    def _wait_for_condition(self, path: str, kind: str, log: str) -> None:
        def holds() -> bool:
            conditions = self._api.get(path)["status"].get("conditions") or []
            return any(each["type"] == kind and each["status"] == "True" for each in conditions)

        self._ctx.wait_until(f"{path.rpartition('/')[2]} to be {kind}", holds, 180, log=log)

    def _own_controllers(self) -> Service:
        self._site.authority.kubeconfig("lab-controllers")
        nodes = {node.name: str(node.root) for node in self._nodes}
        settings = {"server": self._server, "nodes": nodes, "switches": str(self._ctx.switches)}
        (self._ctx.folder / "controllers.json").write_text(json.dumps(settings))
        return Service(
            [sys.executable, "-u", "-m", "harness.lab.cluster.controllers"],
            lambda: self._services.logged("controllers", "The controllers are running"),
            {"PYTHONPATH": str(Path(__file__).parents[3])},
        )


def _pod_schema(crds: list[Object]) -> Object:
    """Kubernetes' schema of a pod's spec, which JobSet's CRD holds in full."""
    jobset = next(crd for crd in crds if crd["spec"]["names"]["kind"] == "JobSet")
    schema: Object = jobset["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    for field in ("spec", "replicatedJobs", "template", "spec", "template", "spec"):
        schema = schema["properties"][field]
        schema = schema.get("items", schema)
    return schema


def _in_parallel(work: Callable[[T], None], items: Iterable[T]) -> None:
    with ThreadPoolExecutor(max_workers=16) as pool:
        list(pool.map(work, items))
