"""The cluster as a part of the lab."""

import os
import threading
from dataclasses import asdict
from functools import partial, reduce
from pathlib import Path
from typing import Any

from harness.core.errors import UsageError
from harness.core.support.files import write_privately
from harness.lab.cluster import add_ons, cgroups, images
from harness.lab.cluster.cluster import ACCELERATORS, LabCluster, together
from harness.lab.cluster.pki import CONTEXT
from harness.lab.install import kubernetes
from harness.lab.supervisor.components import Part
from harness.lab.supervisor.part import DEFAULT_NODES, PartContext, Started
from harness.lab.supervisor.target import KUBECONFIG, combined

_CAP_NET_ADMIN, _CAP_SYS_ADMIN = 12, 21
_DEADLINES = {"start": 180, "quiet": 2, "free_accelerator": 120, "recover": 180} | dict.fromkeys(
    ("route", "scrape", "rescale", "node_removal", "notice", "node_start"), 120
)


def fully_works() -> bool:
    """Whether pods can run. Root in an ordinary container lacks what that takes."""
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    capabilities = int(status["CapEff"], 16)
    return os.geteuid() == 0 and all(capabilities >> bit & 1 for bit in (_CAP_NET_ADMIN, _CAP_SYS_ADMIN))


def start(ctx: PartContext) -> Started:
    kubernetes.require_supported_machine()
    nodes = _number_of_nodes(ctx.setup.nodes)
    archives = [partial(images.archive, image, ctx.say) for image in (images.PAUSE, images.PYTHON) if nodes]
    together([*add_ons.installs(ctx, ctx.setup.add_ons), partial(kubernetes.install, ctx.say), *archives])
    ctx.say(f"Starting Kubernetes {kubernetes.VERSION}")
    cluster = LabCluster(ctx, kubernetes.install(ctx.say), nodes)
    cluster.start_api()
    added = add_ons.AddOns(cluster)
    added.start_with_the_cluster(ctx.setup.add_ons)
    kubeconfig = ctx.lab_folder / KUBECONFIG
    write_privately(kubeconfig, cluster.kubeconfig.read_text())
    own = Started(
        target=_target(kubeconfig, nodes),
        info={
            "volumes": str(cluster.volumes),
            "pods": nodes > 0,
            "nodes": nodes,
            "versions": {"kubernetes": kubernetes.VERSION},
            "stack": ctx.stack,
            "kubectl": str(cluster.programs["kubectl"]),
            "kubeconfig": str(kubeconfig),
            "server": cluster.server,
            "pki": str(cluster.authority.folder),
        },
    )
    publishing = threading.Lock()

    def whole() -> Started:
        each = {name: asdict(started) for name, started in sorted(added.running.items())}
        return Started(**reduce(combined, [asdict(own), *each.values(), {"info": {"add_ons": each}}]))

    def republish() -> None:
        with publishing:
            ctx.publish(whole())

    def add(names: list[str]) -> None:
        try:
            added.add(names)
        finally:
            republish()

    cluster.republish = republish
    ctx.command("add", add)
    ctx.command("stop", cluster.daemons.stop)
    ctx.command("start", cluster.daemons.start)
    ctx.command("restart", cluster.daemons.start)
    ctx.command("stop_node", cluster.stop_node)
    ctx.command("start_node", cluster.start_node)
    ctx.command("cluster_config", cluster.reconfigure)
    ctx.command("accelerators", cluster.set_accelerators)
    ctx.command("load_image", cluster.load_image)
    return whole()


def clean(folder: Path) -> None:
    cgroups.remove(folder)
    (folder.parents[1] / KUBECONFIG).unlink(missing_ok=True)


def _number_of_nodes(asked: int | None) -> int:
    if asked and not fully_works():
        raise UsageError("Nodes take root, outside an unprivileged container. Run as root, or drop --nodes.")
    if asked is None:
        return DEFAULT_NODES if fully_works() else 0
    return asked


def _target(kubeconfig: Path, nodes: int) -> dict[str, Any]:
    cluster = {
        "kubeconfig": str(kubeconfig),
        "context": CONTEXT,
        "images": {"python": images.PYTHON},
        "recovery": {"goodput": {"accelerators": 1024, "checkpoint_every": "30m"}},
        "accelerator": {"counted_only": True, "max": ACCELERATORS * max(nodes, DEFAULT_NODES)},
    }
    without = "with --nodes 0" if fully_works() else "without root"
    note = (
        "The lab's accelerators are only counted: scheduling and quota are real, but there is no device."
        if nodes
        else f"The lab was started {without}, so it has a control plane and no nodes: no pod can run."
    )
    return {"cluster": cluster, "notes": [note], "timeouts": {"cluster": _DEADLINES}}


COMPONENT = Part(start=start, clean=clean, fully_works=fully_works)
