"""Real ways to spoil one node: a cgroup's quota, or a packet filter."""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from harness.lab.cluster.cluster import LabCluster
from harness.lab.cluster.node import LabNode
from harness.lab.install.programs import run

_CPU_MICROSECONDS = 1000  # of every 100,000
_NODE_PATH = {"PATH": "/run/lab/system/bin:/usr/sbin:/usr/bin:/sbin:/bin"}


def _disk_of(folder: Path) -> str:
    """Only a whole disk can be throttled."""
    number = folder.stat().st_dev
    device = Path(f"/sys/dev/block/{os.major(number)}:{os.minor(number)}").resolve()
    return ((device.parent if (device / "partition").exists() else device) / "dev").read_text().strip()


def _payloads(node: LabNode) -> Iterator[tuple[Path, str]]:
    """The cgroup of each hardware payload on the node, in each hierarchy, with its command line and its log."""
    for top in node.cgroup.folders:
        if not any((top / name).exists() for name in ("cpu.shares", "blkio.reset_stats", "cpu.max")):
            continue
        for members in top.glob("*/**/cgroup.procs"):
            with suppress(OSError, IndexError, KeyError, psutil.Error):
                process = psutil.Process(int(members.read_text().split()[0]))
                if "payload.main" in (command := " ".join(process.cmdline())):
                    logs = node.root.glob(f"var/log/pods/*_{process.environ()['POD_NAME']}_*/*/0.log")
                    yield members.parent, command + "".join(log.read_text() for log in logs)


def _write(group: Path, settings: dict[str, str]) -> None:
    for name, value in settings.items():
        with suppress(FileNotFoundError), (group / name).open("r+") as file:  # each is of one cgroup version
            file.write(value)


class Handicaps:
    def __init__(self, cluster: LabCluster) -> None:
        self._cluster = cluster
        self._nodes = {node.name: node for node in cluster.nodes}
        self._undo = ExitStack()

    def throttle(self, node: str, after: str, until: str = '"measured"', disk: int = 0) -> None:
        """Slows a payload's CPU, or its writes to `disk` bytes a second, from when it shows the text `after`.

        A quota on the whole node would make the import of torch take minutes.
        """
        slow = {"cpu.cfs_quota_us": str(_CPU_MICROSECONDS), "cpu.max": f"{_CPU_MICROSECONDS} 100000"}
        free = {"cpu.cfs_quota_us": "-1", "cpu.max": "max"}
        if disk:
            device = _disk_of(self._cluster.volumes)
            slow = {"blkio.throttle.write_bps_device": f"{device} {disk}", "io.max": f"{device} wbps={disk}"}
        mended = threading.Event()

        def follow() -> None:
            applied: dict[Path, dict[str, str]] = {}
            while not mended.wait(0.02):
                with suppress(OSError):  # a pod's cgroups go with it
                    for group, shown in _payloads(self._nodes[node]):
                        # Each write of a quota refills it.
                        if after in shown and applied.get(group) != (
                            wanted := free if until in shown else slow
                        ):
                            _write(group, wanted)
                            applied[group] = wanted

        threading.Thread(target=follow, daemon=True).start()
        self._undo.callback(mended.set)

    def filter_traffic(self, node: str, peer: str | None = None, packets: int = 0) -> None:
        """Lets only so many packets a second reach the node's pods from a peer's pods, or from any."""
        source = f"10.244.{peer.removeprefix('node-')}.0/24" if peer else "10.244.0.0/16"
        match = ["FORWARD", "--in-interface", "eth0", "--source", source]
        limit = ["--match", "limit", "--limit", f"{packets}/second", "--jump", "ACCEPT"]
        for rule in [[*match, "--jump", "DROP"], *([[*match, *limit]] if packets else [])]:
            iptables = [*self._nodes[node].enter(), "iptables"]
            run([*iptables, "--insert", *rule], env=_NODE_PATH)
            self._undo.callback(run, [*iptables, "--delete", *rule], env=_NODE_PATH)

    def mend(self) -> None:
        self._undo.close()
