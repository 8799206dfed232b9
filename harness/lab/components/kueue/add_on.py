"""Kueue as an add-on of the lab's cluster. Its setting is a JSON merge patch over its configuration."""

import sys
from typing import Any

from harness.core.capabilities import Need
from harness.lab.cluster.cluster import LabCluster
from harness.lab.components.kueue import residents
from harness.lab.components.kueue.manager import CONVERTED, KueueManager
from harness.lab.stacks.build import install
from harness.lab.stacks.operator import StackOperator
from harness.lab.supervisor.components import AddOn
from harness.lab.supervisor.part import STACKS, Started


def crds(cluster: LabCluster) -> list[dict[str, Any]]:
    return StackOperator(cluster, "kueue").crds(CONVERTED)


def start(cluster: LabCluster) -> Started:
    manager = KueueManager(cluster)
    manager.start(cluster.ctx.setup.settings.get("kueue"))
    cluster.add_residents(*residents.queues())
    cluster.ctx.command("kueue_config", manager.reconfigure)
    cluster.ctx.command("kueue_other_stack", manager.move_to_other_stack)
    target: dict[str, Any] = {"queue_replay": {"max_workloads": 500}}
    if cluster.ctx.stack != STACKS[0]:
        target["upgrade"] = {
            "command": [sys.executable, "-m", f"{__package__}.upgrade", str(cluster.ctx.lab_folder)]
        }
    return Started(target={"cluster": target}, info={"versions": {"kueue": manager.operator.version}})


COMPONENT = AddOn(
    GIVES=(Need.KUEUE, Need.OWN_QUEUES, Need.KUEUE_CONFIG, Need.PODS_READY_TIMEOUT, Need.HAMI),
    STANDARD=True,
    install=install,
    crds=crds,
    start=start,
)
