"""The fine-tuning stand-in as a part of the lab."""

import secrets
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.core.paths import FIXTURES
from harness.lab.stand_ins.finetune.release import RELEASES, HelmRelease, NamespacesApi
from harness.lab.stand_ins.finetune.workload import TrainerProcess
from harness.lab.supervisor.components import Part
from harness.lab.supervisor.part import PartContext, Started

if TYPE_CHECKING:
    from harness.lab.stand_ins.finetune.service import TrainingService


KEY_VARIABLE = "MLCONFORM_LAB_FINETUNE_KEY"
ADMIN_KEY_VARIABLE = "MLCONFORM_LAB_FINETUNE_ADMIN_KEY"


def start(ctx: PartContext) -> Started:
    ctx.say("Starting the fine-tuning stand-in")
    return stand_in(ctx.folder, ctx.is_on, ctx.started("cluster"))[1]


def stand_in(
    folder: Path, switched: Callable[[str], bool], cluster: Started | None
) -> tuple["TrainingService", Started]:
    """Serves from this process. A full fine-tune is a pod if the cluster can run one, else a process."""
    # Every run imports this module, and Flask and numpy would delay its start.
    from harness.lab.stand_ins.finetune import app, service
    from harness.lab.stand_ins.web_server import serve_in_background

    cli = [sys.executable, "-I", "-S", str(FIXTURES / "finetune" / "reference_cli.py")]
    section: dict[str, Any] = {
        "token_env": KEY_VARIABLE,
        "admin_token_env": ADMIN_KEY_VARIABLE,
        "usd_per_gpu_hour": service.USD_PER_GPU_HOUR,
        "cordoned_clusters": [service.CORDONED],
        "cordoned_team": service.CORDONED_TEAM,
        "cli": {"command": cli},
        "download_command": [*cli, "train", "checkpoints", "download", "{run_id}", "--step", "{step}"],
    }
    dedicated: service.Launcher = partial(TrainerProcess, folder)
    where = "as a process"
    if cluster and cluster.info["pods"]:
        kube = NamespacesApi(cluster.info["server"], Path(cluster.info["pki"]))
        kube.call("POST", "", {"metadata": {"name": RELEASES}})
        dedicated = partial(HelmRelease, kube, cluster.target["cluster"]["images"]["python"], switched)
        where = "in a real pod, with no accelerator"
        section["backing_cluster"] = {
            "kubeconfig": cluster.info["kubeconfig"],
            "context": cluster.target["cluster"]["context"],
            "namespace": "run-{run_id}",
            "release": "train-{run_id}",
            "release_namespace": RELEASES,
        }
    training = service.TrainingService(dedicated, partial(TrainerProcess, folder), switched)
    key, admin_key = (f"pit_{secrets.token_hex(24)}" for _ in range(2))
    section["url"] = serve_in_background(app.create_app(training, key, admin_key))
    target = {
        "finetune": section,
        "timeouts": {
            "finetune": {
                "dispatch": 10,
                "start": 120,
                "finish": 60,
                "mirror": 30,
                "checkpoint": 30,
                "download": 60,
                "delete": 60,
                "lookup": 3,
                "cli": 60,
            }
        },
        "spending": {"max_usd": 100, "max_gpu_hours": 100},
        "stand_ins": {
            "finetune": f"The fine-tuning service is a stand-in that trains a toy model {where}. "
            "Unlike the vendor, it still takes shared LoRA runs. The CLI is mlconform's reference CLI."
        },
    }
    keys = {KEY_VARIABLE: key, ADMIN_KEY_VARIABLE: admin_key}
    return training, Started(target, keys, {"url": section["url"], "key": key})


COMPONENT = Part(WANTS=("cluster",), start=start)
