"""The control plane's network: a namespace of its own with a bridge to the nodes, or plain loopback."""

import ctypes
import json
import os
import socket
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from harness.lab.install.programs import run
from harness.lab.supervisor.part import PartContext

GATEWAY = "10.200.0.1"
PODS = "10.244.0.0/16"
SERVICES = "10.96.0.0/16"
KUBERNETES_SERVICE = "10.96.0.1"

_CLONE_NEWNET = 0x40000000
_BRIDGE = f"""
ip link set lo up
echo 1 > /proc/sys/net/ipv4/ip_forward
echo 10000 29999 > /proc/sys/net/ipv4/ip_local_port_range
for all in all default; do echo 0 > /proc/sys/net/ipv4/conf/$all/send_redirects; done
# Filtered on the bridge, a request to a Service could not go back to the node that it came from.
filter=/proc/sys/net/bridge/bridge-nf-call-iptables
[ ! -e $filter ] || echo 0 > $filter
ip link add name lab0 type bridge
ip link set lab0 address 02:00:00:00:00:01
ip address add {GATEWAY}/24 dev lab0
ip link set lab0 up
# A daemon here needs some route to a Service before kube-proxy's rules can redirect it.
ip route add {SERVICES} dev lab0
"""


class Loopback:
    """The host's own loopback, for a control plane without nodes."""

    def enter(self) -> list[str]:
        """What to put before a command so that it runs in this network."""
        return []

    def connect(self, port: int, address: str = "127.0.0.1") -> socket.socket:
        """From this network, which also reaches nodes, pods and Services."""
        return socket.create_connection((address, port))

    def forward(self, port: int) -> None:
        """Serves this network's port under the same number on the host's loopback."""

    def expose(self, port: int) -> str:
        """Lets pods reach a port of the host's loopback. Returns the address and port that they call."""
        return f"127.0.0.1:{port}"

    def answers(self, port: int, path: str) -> bool:
        with self.connect(port) as connection:
            connection.settimeout(5)
            connection.sendall(f"GET {path} HTTP/1.0\r\n\r\n".encode())
            return b" 200 " in connection.recv(64)


class Isolated(Loopback):
    """A network namespace with no way out. It has no name, so it goes with its last process."""

    def __init__(self, ctx: PartContext, busybox: Path) -> None:
        self._busybox = busybox
        self._pid = ctx.spawn("network", ["unshare", "--net", busybox, "sleep", "2147483647"]).pid
        ctx.wait_until("a network namespace", lambda: has_own_network(self._pid))
        # A socket stays in the namespace of the thread that made it.
        self._inside = ThreadPoolExecutor(max_workers=1, initializer=self._move_thread)
        self.configure(_BRIDGE)

    def enter(self) -> list[str]:
        return ["nsenter", f"--net=/proc/{self._pid}/ns/net"]

    def connect(self, port: int, address: str = "127.0.0.1") -> socket.socket:
        connection = self._inside.submit(socket.socket).result()
        try:
            connection.connect((address, port))
        except OSError:
            connection.close()
            raise
        return connection

    def configure(self, script: str, pid: int | None = None) -> None:
        """Runs a script in this network, or in that of another of the lab's processes."""
        pid = pid or self._pid
        if not has_own_network(pid):
            raise RuntimeError(f"process {pid} is in the host's network")
        preamble = 'ip() { "$0" ip "$@"; }\n'
        run(
            [
                "nsenter",
                f"--net=/proc/{pid}/ns/net",
                self._busybox,
                "sh",
                "-ec",
                preamble + script,
                self._busybox,
            ]
        )

    def attach(self, pid: int, address: str, plugins: Path) -> None:
        """Gives a process's network an `eth0` on the bridge. CNI does it, since busybox before 1.35 cannot."""
        routes = [{"dst": "0.0.0.0/0", "gw": GATEWAY}]
        ipam = {"type": "static", "addresses": [{"address": f"{address}/24"}], "routes": routes}
        config = {"cniVersion": "1.0.0", "name": "nodes", "type": "bridge", "bridge": "lab0", "ipam": ipam}
        request = {
            "CNI_COMMAND": "ADD",
            "CNI_CONTAINERID": str(pid),
            "CNI_NETNS": f"/proc/{pid}/ns/net",
            "CNI_IFNAME": "eth0",
            "CNI_PATH": str(plugins),
            "CNI_ARGS": "",
        }
        run([*self.enter(), plugins / "bridge"], env=request, stdin=json.dumps(config))

    def forward(self, port: int) -> None:
        _relay(socket.create_server(("127.0.0.1", port), backlog=512), lambda: self.connect(port))

    def expose(self, port: int) -> str:
        listener = self._inside.submit(socket.create_server, (GATEWAY, 0), backlog=512).result()
        _relay(listener, lambda: socket.create_connection(("127.0.0.1", port)))
        return f"{GATEWAY}:{listener.getsockname()[1]}"

    def _move_thread(self) -> None:
        with Path(f"/proc/{self._pid}/ns/net").open() as namespace:
            if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), _CLONE_NEWNET):
                raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _relay(listener: socket.socket, connect: Callable[[], socket.socket]) -> None:
    def carry(near: socket.socket) -> None:
        with near, suppress(OSError), connect() as far:
            back = threading.Thread(target=_pump, args=(far, near), daemon=True)
            back.start()
            _pump(near, far)
            back.join()

    def accept() -> None:
        while True:
            with suppress(OSError):
                threading.Thread(target=carry, args=(listener.accept()[0],), daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()


def has_own_network(pid: int) -> bool:
    return Path(f"/proc/{pid}/ns/net").readlink() != Path("/proc/self/ns/net").readlink()


def _pump(source: socket.socket, sink: socket.socket) -> None:
    how = socket.SHUT_RDWR
    with suppress(OSError):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while chunk := source.recv(65536):
            sink.sendall(chunk)
        how = socket.SHUT_WR
    with suppress(OSError):
        sink.shutdown(how)
