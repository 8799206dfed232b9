"""Traefik as an add-on of the lab's cluster, with a GatewayClass and a Gateway that anybody may join."""

from pathlib import Path
from typing import Any

from harness.core.capabilities import Need
from harness.lab.cluster.api import kube_object, path_of
from harness.lab.cluster.cluster import LabCluster
from harness.lab.cluster.daemons import Daemon
from harness.lab.cluster.network import GATEWAY
from harness.lab.install import go
from harness.lab.install.manifests import parse
from harness.lab.install.programs import conda_env
from harness.lab.supervisor.components import AddOn
from harness.lab.supervisor.part import PartContext, Started

VERSION = "3.7.1"
PORT = 8000


def install(ctx: PartContext) -> tuple[Path, Path]:
    files = {"crds": ("sigs.k8s.io/gateway-api", "config/crd/standard")}
    api = go.build("gateway-api", Path(__file__).parent, ctx.say, title="the Gateway API", files=files)
    return conda_env("traefik", [f"traefik=={VERSION}"], ctx.say) / "bin" / "traefik", api / "crds"


def crds(cluster: LabCluster) -> list[dict[str, Any]]:
    shipped = parse(file.read_text() for file in sorted(install(cluster.ctx)[1].glob("*.yaml")))
    return [each for each in shipped if each["kind"] == "CustomResourceDefinition"]


def start(cluster: LabCluster) -> Started:
    if not cluster.nodes:
        return Started()
    api = "gateway.networking.k8s.io/v1"
    listener = {
        "name": "web",
        "port": PORT,
        "protocol": "HTTP",
        "allowedRoutes": {"namespaces": {"from": "All"}},
    }
    cluster.apply(
        [
            kube_object(
                api, "GatewayClass", "traefik", spec={"controllerName": "traefik.io/gateway-controller"}
            ),
            kube_object("v1", "Namespace", "gateways"),
            kube_object(
                api,
                "Gateway",
                "shared",
                "gateways",
                spec={"gatewayClassName": "traefik", "listeners": [listener]},
            ),
        ]
    )
    argv = [
        str(install(cluster.ctx)[0]),
        "--global.checknewversion=false",
        "--global.sendanonymoususage=false",
        f"--entrypoints.web.address={GATEWAY}:{PORT}",
        f"--providers.kubernetesgateway.statusaddress.ip={GATEWAY}",
        "--providers.providersthrottleduration=200ms",
    ]

    def listens() -> bool:
        cluster.network.connect(PORT, GATEWAY).close()
        return True

    cluster.daemons.run(
        "traefik", Daemon(argv, listens, {"KUBECONFIG": str(cluster.authority.kubeconfig("traefik"))})
    )
    cluster.wait_for_condition(path_of(api, "Gateway", "gateways", "shared"), "Programmed", "traefik")
    return Started(
        target={"cluster": {"gateway": {"class_name": "traefik", "port": PORT}}},
        info={"versions": {"traefik": VERSION}},
    )


COMPONENT = AddOn(GIVES=(Need.GATEWAY,), install=install, crds=crds, start=start)
