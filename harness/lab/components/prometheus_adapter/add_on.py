"""prometheus-adapter as an add-on of the lab's cluster. Its command `serve` takes another query."""

import json
from pathlib import Path
from typing import Any

from harness.core.capabilities import Need
from harness.lab.cluster.api import kube_object, path_of
from harness.lab.cluster.cluster import LabCluster
from harness.lab.cluster.daemons import Daemon
from harness.lab.components.prometheus.add_on import NAMESPACE
from harness.lab.install import go
from harness.lab.supervisor.components import AddOn
from harness.lab.supervisor.part import PartContext, Started

_APIS = {"custom.metrics.k8s.io": "v1beta2", "external.metrics.k8s.io": "v1beta1"}
_QUERY = "sum(<<.Series>>{<<.LabelMatchers>>})"


def install(ctx: PartContext) -> Path:
    """It does not compile against the Kubernetes libraries of the stacks, so it shares none of their build."""
    return go.build("prometheus-adapter", Path(__file__).parent, ctx.say) / "bin" / "adapter"


def _rules(arithmetic: str) -> dict[str, Any]:
    rule = {"seriesQuery": '{__name__=~"mlconform_.*",pod!=""}', "resources": {"template": "<<.Resource>>"}}
    return {
        "rules": [rule | {"metricsQuery": f"{_QUERY} by (<<.GroupBy>>){arithmetic}"}],
        "externalRules": [rule | {"metricsQuery": _QUERY + arithmetic}],
    }


def start(cluster: LabCluster) -> Started:
    if not cluster.nodes:
        return Started()
    ctx, port, credential = cluster.ctx, cluster.ctx.free_port(), cluster.authority.kubeconfig("adapter")
    prometheus = cluster.api.get(path_of("v1", "Service", NAMESPACE, "prometheus"))["spec"]["clusterIP"]
    argv = [
        str(install(ctx)),
        "--config=adapter.json",
        f"--prometheus-url=http://{prometheus}:9090",
        "--metrics-relist-interval=2s",
        "--metrics-max-age=1m",
        "--bind-address=127.0.0.1",
        f"--secure-port={port}",
        "--tls-cert-file=pki/tls.crt",
        "--tls-private-key-file=pki/tls.key",
        *(f"--{use}-kubeconfig={credential}" for use in ("lister", "authentication", "authorization")),
    ]
    cluster.daemons.known["prometheus-adapter"] = Daemon(
        argv, lambda: all(cluster.api.get(f"/apis/{group}/{version}") for group, version in _APIS.items())
    )

    def serve(arithmetic: str = "") -> None:
        """Restarts it with this PromQL after each query, such as ` * 0`."""
        (ctx.folder / "adapter.json").write_text(json.dumps(_rules(arithmetic)))
        cluster.daemons.start("prometheus-adapter")

    # The API server shares the adapter's network, and so its loopback.
    here = kube_object(
        "v1", "Service", "adapter", NAMESPACE, spec={"type": "ExternalName", "externalName": "localhost"}
    )
    spec = {
        "service": {"namespace": NAMESPACE, "name": "adapter", "port": port},
        "insecureSkipTLSVerify": True,
        "groupPriorityMinimum": 100,
        "versionPriority": 100,
    }
    registrations = [
        kube_object(
            "apiregistration.k8s.io/v1",
            "APIService",
            f"{version}.{group}",
            spec=spec | {"group": group, "version": version},
        )
        for group, version in _APIS.items()
    ]
    cluster.apply([here, *registrations])
    serve()
    cluster.daemons.add_arguments("controller-manager", "--horizontal-pod-autoscaler-sync-period=2s")
    ctx.command("serve", serve)
    return Started()


COMPONENT = AddOn(NEEDS=("prometheus",), GIVES=(Need.POD_AUTOSCALER,), install=install, start=start)
