"""One Kubernetes node: containerd and a kubelet in namespaces of their own."""

import json
import shutil
import subprocess
import threading
from pathlib import Path
from typing import IO, Any

import psutil

from harness.core.errors import Inconclusive
from harness.lab.cluster import cgroups, images
from harness.lab.cluster.network import GATEWAY, Isolated
from harness.lab.cluster.pki import Authority
from harness.lab.install import debian
from harness.lab.install.kubernetes import KubernetesPrograms
from harness.lab.install.programs import run
from harness.lab.supervisor.part import PartContext

_SOCKET = "/run/containerd/containerd.sock"
_CHAINS, _SILENCE = "INPUT FORWARD OUTPUT", "--jump DROP"
_ENVIRONMENT = {
    "PATH": "/run/lab/node/bin:/run/lab/system/bin:/run/lab/kubernetes/bin:/usr/sbin:/usr/bin:/sbin:/bin",
    "TMPDIR": "/run",
    "XDG_RUNTIME_DIR": "",
    "NOTIFY_SOCKET": "",
    "GOGC": "300",
}
_CONTAINERD = f"""
version = 2
disabled_plugins = [
  "io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs", "io.containerd.snapshotter.v1.btrfs",
  "io.containerd.snapshotter.v1.devmapper", "io.containerd.snapshotter.v1.zfs",
]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{images.PAUSE}"
restrict_oom_score_adj = true
disable_apparmor = true
disable_hugetlb_controller = true
netns_mounts_under_state_dir = true
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "/run/lab/kubernetes/lib/cni"
conf_dir = "/run/lab/node/cni"
"""
_KUBELET: dict[str, Any] = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "authentication": {"x509": {"clientCAFile": "/run/lab/pki/ca.crt"}, "webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
    "tlsCertFile": "/run/lab/pki/tls.crt",
    "tlsPrivateKeyFile": "/run/lab/pki/tls.key",
    "containerRuntimeEndpoint": f"unix://{_SOCKET}",
    "volumePluginDir": "/var/lib/kubelet/volume-plugins",
    "cgroupDriver": "cgroupfs",
    "cgroupsPerQOS": False,
    "enforceNodeAllocatable": [],
    "failSwapOn": False,
    "oomScoreAdj": 0,
    "imageGCHighThresholdPercent": 100,
    "evictionHard": {"memory.available": "0%", "nodefs.available": "0%", "imagefs.available": "0%"},
    "makeIPTablesUtilChains": False,
    "clusterDNS": [GATEWAY],
    "clusterDomain": "cluster.local",
    "resolvConf": "",
    # One read, where the default would open a watch and wait for it to fill.
    "configMapAndSecretChangeDetectionStrategy": "Get",
    "kubeAPIQPS": 500,
    "kubeAPIBurst": 1000,
    "eventRecordQPS": 0,
    "registryPullQPS": 0,
    "serializeImagePulls": False,
}


class LabNode:
    def __init__(self, ctx: PartContext, number: int) -> None:
        self.name = name = f"node-{number}"
        self.address = f"10.200.0.{10 + number}"
        # Different keys, because a second flavor overwrites a shared key and so hides a stale selector.
        self._label = f"lab.mlconform.dev/pool-{'a' if number % 2 else 'b'}=true"
        self.folder = ctx.folder / name
        """The node sees it as /run/lab/node, and has its `bin` on its PATH."""
        self._ctx = ctx
        self._pods = f"10.244.{number}.0/24"
        self.cgroup = cgroups.NodeCgroup(ctx.folder, name)
        self.pid = 0
        self.is_off = False
        # Add-ons start side by side, and a restart of containerd would cut an image's import.
        self._containerd_in_use = threading.Lock()

    @property
    def root(self) -> Path:
        """The node's file system, as seen from the host."""
        return Path(f"/proc/{self.pid}/root")

    def boot(
        self, programs: KubernetesPrograms, network: Isolated, authority: Authority, volumes: Path
    ) -> None:
        self._write_configuration()
        system = debian.install(self._ctx.say)
        busybox = system / "bin" / "busybox"
        shared = {
            "kubernetes": programs.prefix,
            "system": system,
            "pki": authority.folder,
            "volumes": volumes,
        }
        namespaces = ["--net", "--mount", "--uts", "--ipc", "--cgroup", "--pid", "--mount-proc"]
        script: list[str | Path] = [
            busybox,
            "sh",
            Path(__file__).with_name("node.sh"),
            busybox,
            self.name,
            self.folder,
        ]
        pairs = [word for name, folder in shared.items() for word in (str(folder), name)]
        outer = self._ctx.spawn(
            self.name, [*self.cgroup.join(), "unshare", *namespaces, "--kill-child", *script, *pairs]
        )
        self._ctx.wait_until(f"{self.name} to boot", (self.folder / "booted").exists, log=self.name)
        self.pid = psutil.Process(outer.pid).children()[0].pid
        self.cgroup.delegate()
        self._plug_in(network, programs)
        self.spawn("containerd", "--config=/run/lab/node/containerd.toml")

    def configure_containerd(self, toml: str) -> None:
        """Restarts containerd with more tables in its configuration, such as a runtime's. Pods run on."""
        with (self.folder / "containerd.toml").open("a") as file:
            file.write(f"\n{toml}\n")
        name = f"{self.name}-containerd"
        with self._containerd_in_use:
            self._ctx.stop(name)
            self.spawn("containerd", "--config=/run/lab/node/containerd.toml")
            self._ctx.wait_until(name, lambda: "successfully booted" in self._ctx.output(name), log=name)

    def load_image(self, archive: Path) -> None:
        socket = self.root / _SOCKET.lstrip("/")
        with self._containerd_in_use, archive.open("rb") as image:
            self._ctx.wait_until(f"containerd on {self.name}", socket.exists, log=f"{self.name}-containerd")
            self.ctr("images", "import", "-", stdin=image)

    def ctr(self, *arguments: str, stdin: IO[bytes] | int = subprocess.DEVNULL) -> None:
        argv = [*self.enter(), "ctr", "--namespace=k8s.io", *arguments]
        done = subprocess.run(argv, stdin=stdin, env=_ENVIRONMENT, capture_output=True, text=True)
        if done.returncode:
            raise Inconclusive(f"`ctr {' '.join(arguments)}` failed on {self.name}: {done.stderr.strip()}")

    def start_kubelet(self, authority: Authority, api_port: int) -> None:
        kubeconfig = authority.kubeconfig(
            f"system:node:{self.name}", "system:nodes", f"https://{GATEWAY}:{api_port}"
        )
        self.spawn(
            "kubelet",
            "--config=/run/lab/node/kubelet.json",
            f"--kubeconfig=/run/lab/pki/{kubeconfig.name}",
            f"--node-ip={self.address}",
            f"--node-labels={self._label}",
        )

    def power_off(self) -> None:
        """As when its power is cut: nothing is heard from it, not even a reset of a connection."""
        if not self.is_off:
            self.is_off = True
            self._shell(f"for chain in {_CHAINS}; do iptables --insert $chain {_SILENCE}; done")
            self._ctx.stop(f"{self.name}-kubelet")
            tasks = "ctr --namespace=k8s.io tasks"
            self._shell(
                f"for task in $({tasks} list --quiet); do {tasks} kill --all --signal=KILL $task || :; done"
            )

    def power_on(self, authority: Authority, api_port: int) -> None:
        self._shell(f"for chain in {_CHAINS}; do iptables --delete $chain {_SILENCE}; done")
        self.start_kubelet(authority, api_port)
        self.is_off = False

    def _shell(self, script: str) -> None:
        run([*self.enter(), "/bin/sh", "-ec", script], env=_ENVIRONMENT)

    def enter(self) -> list[str]:
        """What to put before a command so that it runs on this node."""
        nsenter = shutil.which("nsenter") or "nsenter"
        namespaces = ["--net", "--mount", "--uts", "--ipc", "--cgroup", "--pid"]
        return [*self.cgroup.join(), nsenter, f"--target={self.pid}", *namespaces]

    def spawn(self, program: str, *arguments: str) -> None:
        """Runs a program on this node for as long as the cluster lives."""
        self._ctx.spawn(
            f"{self.name}-{Path(program).name}", [*self.enter(), program, *arguments], _ENVIRONMENT
        )

    def _plug_in(self, network: Isolated, programs: KubernetesPrograms) -> None:
        network.attach(self.pid, self.address, programs.prefix / "lib" / "cni")
        network.configure(f"ip route add {self._pods} via {self.address}")
        network.configure("ip link set lo up; echo 1 > /proc/sys/net/ipv4/ip_forward", self.pid)

    def _write_configuration(self) -> None:
        addresses = {"type": "host-local", "subnet": self._pods, "routes": [{"dst": "0.0.0.0/0"}]}
        cni = {"cniVersion": "1.0.0", "name": "lab", "plugins": [{"type": "ptp", "ipam": addresses}]}
        files = {
            "cni/lab.conflist": json.dumps(cni),
            "containerd.toml": _CONTAINERD,
            "kubelet.json": json.dumps(_KUBELET),
            "cgroup-mounts": "".join(f"{h.mount} {h.kind} {h.options}\n" for h in cgroups.hierarchies()),
        }
        for folder in ("bin", "cni", "split"):
            (self.folder / folder).mkdir(parents=True)
        for name, text in files.items():
            (self.folder / name).write_text(text)
