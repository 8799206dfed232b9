"""The fine-tuning stand-in as a part of the lab."""

import secrets
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.core.paths import FIXTURES
from harness.lab.stand_ins.web_server import is_on, serve_in_background
from harness.lab.supervisor.part import PartContext, Started

if TYPE_CHECKING:
    from harness.lab.stand_ins.finetune.service import Service

NEEDS: tuple[str, ...] = ()
WANTS = ("cluster",)

KEY_VARIABLE = "MLCONFORM_LAB_FINETUNE_KEY"


def start(ctx: PartContext) -> Started:
    ctx.say("Starting the fine-tuning stand-in")
    return stand_in(ctx.folder, partial(is_on, ctx.switches), ctx.started("cluster"))[1]


def stand_in(
    folder: Path, switched: Callable[[str], bool], cluster: Started | None
) -> tuple["Service", Started]:
    """Serves from this process. A full fine-tune is a pod if the cluster can run one, else a process."""
    from harness.lab.stand_ins.finetune.app import create_app
    from harness.lab.stand_ins.finetune.release import RELEASES, Kube, Release
    from harness.lab.stand_ins.finetune.service import CORDONED, CORDONED_TEAM, Launcher, Service
    from harness.lab.stand_ins.finetune.workload import Process

    section: dict[str, Any] = {
        "token_env": KEY_VARIABLE,
        "usd_per_gpu_hour": 2,
        "cordoned_clusters": [CORDONED],
        "cordoned_team": CORDONED_TEAM,
        "cli": {"command": [sys.executable, "-I", "-S", str(FIXTURES / "finetune" / "reference_cli.py")]},
    }
    dedicated: Launcher = partial(Process, folder)
    where = "as a process"
    if cluster and cluster.info["pods"]:
        kube = Kube(Path(cluster.info["kubeconfig"]), folder)
        kube.call("POST", "", {"metadata": {"name": RELEASES}})
        dedicated = partial(Release, kube, cluster.target["cluster"]["images"]["python"], switched)
        where = "in a real pod, with no accelerator"
        section["backing_cluster"] = {
            "kubeconfig": cluster.info["kubeconfig"],
            "context": kube.context,
            "namespace": "run-{run_id}",
            "release": "train-{run_id}",
            "release_namespace": RELEASES,
        }
    service, key = Service(dedicated, partial(Process, folder), switched), f"pit_{secrets.token_hex(24)}"
    section["url"] = serve_in_background(create_app(service, key))
    target = {
        "finetune": section,
        "timeouts": {
            "finetune": {"start": 120, "finish": 60, "mirror": 30, "delete": 60, "lookup": 3, "cli": 60}
        },
        "spending": {"max_usd": 100, "max_gpu_hours": 100},
        "stand_ins": {
            "finetune": f"The fine-tuning service is a stand-in that trains a toy model {where}. "
            "The CLI is mlconform's reference CLI."
        },
    }
    return service, Started(target, {KEY_VARIABLE: key}, {"url": section["url"], "key": key})
