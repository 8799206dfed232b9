"""The cluster as a part of the lab."""

import os
from pathlib import Path
from typing import Any

from harness.core.files import write_privately
from harness.lab.cluster import cgroups
from harness.lab.supervisor.layout import locked
from harness.lab.supervisor.part import PartContext, Started
from harness.lab.supervisor.target import KUBECONFIG, combined

NEEDS: tuple[str, ...] = ()
EXTRAS = ("torch",)

_CAP_NET_ADMIN, _CAP_SYS_ADMIN = 12, 21


def fully_works() -> bool:
    """Whether pods can run. Root in an ordinary container lacks what that takes."""
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    capabilities = int(status["CapEff"], 16)
    return os.geteuid() == 0 and all(capabilities >> bit & 1 for bit in (_CAP_NET_ADMIN, _CAP_SYS_ADMIN))


def start(ctx: PartContext) -> Started:
    # Imported here: every user of the lab imports this module, and only the keeper needs these.
    from harness.lab.cluster import downloads, images, policy, residents, stack
    from harness.lab.cluster.cluster import Cluster

    pods = fully_works()
    programs = downloads.install(ctx.stack, ctx.say, pods=pods)
    versions = {"kubernetes": downloads.KUBERNETES, **stack.versions(ctx.stack)}
    ctx.say("Starting " + ", ".join(f"{name} {version}" for name, version in versions.items()))
    cluster = Cluster(ctx, programs, pods=pods)
    cluster.start()
    cluster.create(residents.cluster_objects(images.PYTHON))
    kubeconfig = ctx.lab_folder / KUBECONFIG
    write_privately(kubeconfig, cluster.kubeconfig.read_text())
    started = Started(
        target=combined(_target(kubeconfig, pods=pods), policy.cluster_policy(versions)),
        info={
            "volumes": str(cluster.volumes),
            "pods": pods,
            "versions": versions,
            "stack": ctx.stack,
            "kubectl": str(programs["kubectl"]),
            "kubeconfig": str(kubeconfig),
        },
    )

    def extra(name: str) -> None:
        with locked(ctx.folder / "extras.lock"):
            loaded = started.target["cluster"]["images"]
            if pods and name not in loaded:
                archive = images.archive(images.TORCH, ctx.say)
                ctx.say(f"Loading the image {images.TORCH}")
                cluster.load_image(archive)
                loaded[name] = images.TORCH
                ctx.publish(started)

    ctx.command("extra", extra)
    ctx.command("stop", cluster.stop_service)
    ctx.command("start", cluster.start_service)
    ctx.command("restart", cluster.start_service)
    ctx.command("kueue_config", cluster.operators.reconfigure_kueue)
    ctx.command("accelerators", cluster.set_accelerators)
    ctx.command("load_image", cluster.load_image)
    return started


def clean(folder: Path) -> None:
    cgroups.remove(folder)
    (folder.parents[1] / KUBECONFIG).unlink(missing_ok=True)


def _target(kubeconfig: Path, *, pods: bool) -> dict[str, Any]:
    from harness.lab.cluster import images
    from harness.lab.cluster.controllers import DRIVER, STORAGE_CLASS
    from harness.lab.cluster.pki import CONTEXT

    cluster = {
        "kubeconfig": str(kubeconfig),
        "context": CONTEXT,
        "storage_class": STORAGE_CLASS,
        "images": {"python": images.PYTHON},
        "accelerator": {"counted_only": True},
    }
    note = (
        "The lab's accelerators are only counted: scheduling and quota are real, but there is no device."
        if pods
        else "The lab was started without root, so it has a control plane and no nodes: no pod can run."
    )
    kserve = "KServe's controller is a stand-in. The Deployments, pods and rollouts that it makes are real."
    devices = {"device_class": DRIVER} if pods else {}
    return {"cluster": cluster | devices, "notes": [note], "stand_ins": {"kserve": kserve}}
