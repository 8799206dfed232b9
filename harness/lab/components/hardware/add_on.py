"""The lab's order and its loads. Its nodes share a few cores, so the loads are tiny and the tolerance wide."""

from harness.lab.cluster.cluster import ACCELERATORS, LabCluster
from harness.lab.cluster.images import STAND_IN_TOOLS
from harness.lab.components.hardware.handicaps import Handicaps
from harness.lab.supervisor.components import AddOn
from harness.lab.supervisor.part import Started

_LOAD = {"matrix": 128, "memory": "2Mi", "all_reduce": "1Mi", "measure": 1, "burn": 4}
_SLOWEST_DISK = {"min": 0.001}


def start(cluster: LabCluster) -> Started:
    handicaps = Handicaps(cluster)
    for command in (handicaps.throttle, handicaps.filter_traffic, handicaps.mend):
        cluster.ctx.command(command.__name__, command)
    count = max(1, len(cluster.nodes))
    nodes = {
        "selector": {"kubernetes.io/os": "linux"},
        "at_once": count,
        "tolerance": 0.75,
        "load": _LOAD,
        "env": {"PATH": f"/usr/local/bin:/usr/bin:/bin:{STAND_IN_TOOLS}"},
    }
    order = {"nodes": count, "accelerators": ACCELERATORS, "model": "Stand-in", "memory_gb": 16}
    disk = ("write_gb_s", "read_gb_s", "total_write_gb_s", "total_read_gb_s")
    stand_in = (
        "nvidia-smi is a stand-in. It lists devices that do not exist, and the nodes' CPUs do their work."
    )
    return Started(
        target={
            "cluster": {"nodes": nodes, "order": order, "storage_test": {"size": "4Mi", "streams": 1}},
            "limits": {"C76": {name: dict(_SLOWEST_DISK) for name in disk}},
            "stand_ins": {"whole_nodes": stand_in},
        }
    )


COMPONENT = AddOn(NEEDS=("torch",), GIVES=("whole_nodes", "storage_test"), start=start)
