"""Kueue as an add-on of the lab's cluster. Its setting is a JSON merge patch over its configuration."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

from harness.core.capabilities import Need
from harness.lab.supervisor.part import STACKS, PartContext, Started

if TYPE_CHECKING:
    from harness.lab.cluster.cluster import LabCluster

ADD_ON = STANDARD = True
NEEDS: tuple[str, ...] = ()
GIVES = (Need.KUEUE, Need.OWN_QUEUES, Need.KUEUE_CONFIG, Need.PODS_READY_TIMEOUT, Need.HAMI)


def install(ctx: PartContext) -> None:
    from harness.lab.stacks.build import build

    build(ctx.stack, ctx.say)


def crds(cluster: LabCluster) -> list[dict[str, Any]]:
    from harness.lab.components.kueue.manager import CONVERTED
    from harness.lab.stacks.operator import StackOperator

    return StackOperator(cluster, "kueue").crds(CONVERTED)


def start(cluster: LabCluster) -> Started:
    from harness.lab.components.kueue import residents
    from harness.lab.components.kueue.manager import KueueManager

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
