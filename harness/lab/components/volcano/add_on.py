"""Volcano as an add-on of the lab's cluster, with the objects of its own installer."""

import json
from collections.abc import Callable
from pathlib import Path

import yaml

from harness.core.support.nested import merged
from harness.lab.cluster.api import Object, kube_object
from harness.lab.cluster.cluster import LabCluster
from harness.lab.cluster.daemons import Daemon
from harness.lab.install import go, manifests
from harness.lab.install.programs import cached
from harness.lab.supervisor.components import AddOn
from harness.lab.supervisor.part import PartContext, Started

_MODULE, _SOURCE = "volcano.sh/volcano", Path(__file__).parent
_NAMESPACE, _CONFIG_MAP, _FILE = "volcano-system", "volcano-scheduler-configmap", "volcano-scheduler.conf"
_QUEUES = "/apis/scheduling.volcano.sh/v1beta1/queues"
_NEVER_LET_IN = {
    "symptom": "Its action enqueue keeps the PodGroup",
    "reason": "Volcano's action enqueue keeps out a job whose quota is in use, and nothing is evicted for such a job",
    "link": "https://github.com/volcano-sh/volcano/issues/4679",
}
_WAIVED = {"C10": ("preempt", "Higher priority preempts"), "C12": ("reclaim", "Inference reclaims its quota")}


def install(ctx: PartContext) -> Path:
    """It needs other Kubernetes libraries than the stacks have, so it shares none of their build."""
    return go.build("volcano", _SOURCE, ctx.say, title="Volcano", files={"installer": (_MODULE, "installer")})


def _shipped(ctx: PartContext, kind: str) -> list[Object]:
    built = install(ctx)

    def make(folder: Path) -> None:
        found = manifests.parse([(built / "installer/volcano-development.yaml").read_text()])
        (folder / "all.json").write_text(json.dumps(found))

    parsed = cached("manifests-volcano", [built.name], make, ctx.say)
    return [one for one in json.loads((parsed / "all.json").read_text()) if one["kind"].endswith(kind)]


def crds(cluster: LabCluster) -> list[Object]:
    version = {"metadata": {"labels": {"app.kubernetes.io/version": f"v{go.versions(_SOURCE)[_MODULE]}"}}}
    return [merged(crd, version) for crd in _shipped(cluster.ctx, "CustomResourceDefinition")]


def _daemon(cluster: LabCluster, program: str, flags: list[str], ready: Callable[[], object]) -> Daemon:
    """With no health or metrics port, which would be on every address, and no file in the host's /tmp."""
    credential = cluster.authority.kubeconfig(f"volcano-{program}")
    argv = [
        str(install(cluster.ctx) / "bin" / program),
        f"--kubeconfig={credential}",
        "--kube-api-qps=500",
        *flags,
    ]
    return Daemon(argv, ready, {"DEBUG_SOCKET_DIR": "volcano-sockets"})


def _start_webhooks(cluster: LabCluster) -> None:
    port, paths = cluster.ctx.port_for("volcano-webhook"), []
    for configuration in _shipped(cluster.ctx, "WebhookConfiguration"):
        for webhook in configuration["webhooks"]:
            paths.append(path := webhook["clientConfig"]["service"]["path"])
            url = f"https://127.0.0.1:{port}{path}"
            webhook["clientConfig"] = {"url": url, "caBundle": cluster.authority.bundle}
        cluster.api.apply(configuration)
    flags = [
        *("--listen-address=127.0.0.1", f"--port={port}", f"--webhook-url=https://127.0.0.1:{port}"),
        *("--tls-cert-file=pki/tls.crt", "--tls-private-key-file=pki/tls.key", "--ca-cert-file=pki/ca.crt"),
        f"--enabled-admission={','.join(paths)}",
    ]
    trial = kube_object("scheduling.volcano.sh/v1beta1", "Queue", "trial", spec={})
    daemon = _daemon(
        cluster, "webhook-manager", flags, lambda: cluster.api.request("POST", f"{_QUEUES}?dryRun=All", trial)
    )
    cluster.daemons.run("volcano-webhooks", daemon)


def start(cluster: LabCluster) -> Started:
    ctx = cluster.ctx
    shipped = next(one for one in _shipped(ctx, "ConfigMap") if one["metadata"]["name"] == _CONFIG_MAP)
    started = Started(info={"versions": {"volcano": go.versions(_SOURCE)[_MODULE]}})
    stock = yaml.safe_load(shipped["data"][_FILE])

    def configure(patch: Object | None = None, publish: bool = True) -> None:
        """Restarts the scheduler with a JSON merge patch over its stock configuration."""
        text = yaml.safe_dump(whole := merged(stock, patch or {}))
        acts = (case for case, (action, _) in _WAIVED.items() if action in whole["actions"])
        waivers = [{"case": case, "step": _WAIVED[case][1], **_NEVER_LET_IN} for case in acts]
        started.target = {"waivers": waivers} if "enqueue" in whole["actions"] else {}
        cluster.republish()
        (ctx.folder / "volcano" / _FILE).write_text(text)
        cluster.apply([shipped | {"data": {_FILE: text} if publish else {}}])
        cluster.daemons.start("volcano-scheduler")

    (ctx.folder / "volcano").mkdir(exist_ok=True)
    cluster.apply([kube_object("v1", "Namespace", _NAMESPACE)])
    _start_webhooks(cluster)
    flags = ["--leader-elect=false", "--cache-dumper=false", f"--scheduler-conf=volcano/{_FILE}", "-v=2"]
    cluster.daemons.known["volcano-scheduler"] = _daemon(
        cluster,
        "scheduler",
        flags,
        lambda: cluster.daemons.logged("volcano-scheduler", "completes Initialization"),
    )
    configure()

    def opens_queues() -> bool:
        return bool(cluster.api.get(f"{_QUEUES}/default").get("status", {}).get("state") == "Open")

    controllers = _daemon(cluster, "controller-manager", ["--leader-elect=false"], opens_queues)
    cluster.daemons.run("volcano-controllers", controllers)
    ctx.command("volcano_config", configure)
    return started


COMPONENT = AddOn(GIVES=("volcano",), ONLY_IF_NEEDED=True, install=install, crds=crds, start=start)
