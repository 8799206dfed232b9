"""Kueue as an add-on of the lab's cluster. Its setting is a JSON merge patch over its configuration."""

import sys
from typing import Any

from harness.core.capabilities import Need
from harness.lab.cluster.cluster import LabCluster
from harness.lab.components.kueue import residents
from harness.lab.components.kueue.manager import KueueManager
from harness.lab.stacks import build
from harness.lab.stacks.releases import RELEASES, waivers
from harness.lab.supervisor.components import AddOn
from harness.lab.supervisor.part import Started


def start(cluster: LabCluster) -> Started:
    manager, release = KueueManager(cluster), RELEASES[cluster.ctx.stack]
    manager.start(cluster.ctx.setup.settings.get("kueue"))
    cluster.add_residents(*residents.queues(release.kueue_api))
    cluster.ctx.command("kueue_config", manager.reconfigure)
    target: dict[str, Any] = {"queue_replay": {"max_workloads": 500}}
    if release.upgrades_to:
        cluster.ctx.command("kueue_other_stack", manager.move_to_other_stack)
        target["upgrade"] = {
            "command": [sys.executable, "-m", f"{__package__}.upgrade", str(cluster.ctx.lab_folder)]
        }
    version = manager.operator.version
    return Started(
        target={"cluster": target, "waivers": waivers("kueue", version)},
        info={"versions": {"kueue": version}},
    )


COMPONENT = AddOn(
    GIVES=(Need.KUEUE, Need.OWN_QUEUES, Need.KUEUE_CONFIG, Need.PODS_READY_TIMEOUT, Need.HAMI),
    STANDARD=True,
    install=lambda ctx: build.program(ctx, "kueue"),
    crds=lambda cluster: KueueManager(cluster).crds(),
    start=start,
)
