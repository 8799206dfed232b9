"""A cluster leaves the machine as it found it, however it ends and whoever starts it."""

import os
import shutil
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
import yaml

from harness.core.errors import UsageError
from harness.lab import Lab
from harness.lab.install import debian, kubernetes
from harness.lab.stacks import build as stack
from tests.lab.host import alive, processes_of, start_run
from tests.lab.kubectl import Kubectl, claim, eventually, manifest, pod

SETTINGS = (
    "vm/overcommit_memory",
    "kernel/panic",
    "kernel/panic_on_oops",
    "net/ipv4/ip_forward",
    "net/ipv4/ip_local_port_range",
    "net/netfilter/nf_conntrack_max",
    "net/bridge/bridge-nf-call-iptables",
)
PLACES = (
    "/var/lib/kubelet",
    "/var/lib/cni",
    "/var/log/pods",
    "/run/containerd",
    "/run/netns",
    "/etc/kueue",
    "/usr/libexec/kubernetes",
    "/opt/containerd",
)


def host():
    firewall = subprocess.check_output([debian.install(print) / "bin" / "iptables-save"], text=True)
    settings = [Path("/proc/sys", name) for name in SETTINGS]
    return {
        "firewall": [line for line in firewall.splitlines() if line.startswith(("*", "-"))],
        "routes": Path("/proc/net/route").read_text(),
        "links": sorted(link.name for link in Path("/sys/class/net").iterdir()),
        "mounts": Path("/proc/self/mounts").read_text(),
        "settings": {file.name: file.read_text() for file in settings if file.exists()},
        "places": [place for place in PLACES if Path(place).exists()],
    }


def networks(pids):
    found = set()
    for pid in pids:
        with suppress(OSError):
            found.add(Path(f"/proc/{pid}/ns/net").readlink())
    return found


@pytest.fixture
def hold_networks():
    """Keeps the processes' network namespaces open: the kernel would give their numbers to the next lab."""
    with ExitStack() as held:

        def hold(pids):
            for pid in pids:
                with suppress(OSError):
                    held.enter_context(Path(f"/proc/{pid}/ns/net").open("rb"))

        yield hold


@pytest.mark.lab
@pytest.mark.parametrize(
    "ending",
    [
        "kill -9 of the keeper",
        pytest.param("down", marks=pytest.mark.full),
        pytest.param("kill -9 of the run", marks=pytest.mark.full),
    ],
)
def test_a_second_lab_runs_beside_the_first_and_leaves_nothing(ending, own_lab, kubectl, hold_networks):
    before = host()
    with start_run(own_lab, "cluster") as run:
        second = Kubectl(own_lab)
        second.apply(claim("data"), pod("stubborn", claim="data", terminationGracePeriodSeconds=600))
        second.ready("pod/stubborn")
        assert kubectl.namespace not in second("get", "namespaces")
        assert host() == before
        processes = processes_of(own_lab, "cluster")
        hold_networks(process.pid for process in processes)
        its_networks = networks(process.pid for process in processes) - networks(["self"])
        cgroups = [Path(line) for line in (own_lab.folder / "parts/cluster/cgroups").read_text().splitlines()]
        assert len(its_networks) == 4
        assert cgroups
        assert all(group.exists() for group in cgroups)

        {"down": own_lab.down, "kill -9 of the run": run.kill, "kill -9 of the keeper": processes[1].kill}[
            ending
        ]()
        eventually(lambda: not alive(processes))
    assert not its_networks & networks(entry.name for entry in Path("/proc").glob("[0-9]*"))
    assert not [group for group in cgroups if group.exists()]
    assert not own_lab.kubeconfig.exists()
    assert not list((own_lab.folder / "parts").iterdir())
    assert host() == before
    assert len(kubectl.get("nodes")["items"]) == 2


@pytest.fixture
def commoner():
    """A folder with a warm cache that a user other than root owns, and how to become that user."""
    folder = Path(tempfile.mkdtemp(prefix="mlc-"))
    for made in (kubernetes.install(print).prefix, stack.build("current", print)):
        shutil.copytree(made, folder / "cache" / made.name, symlinks=True)
    become = []
    if os.geteuid() == 0:
        for owned in (folder, folder / "cache"):
            os.chown(owned, 65534, 65534)
        # It may read everything, since this Python may lie in root's home.
        reading = ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
        become = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", *reading]
    yield folder, become
    shutil.rmtree(folder)


@pytest.mark.full
def test_without_root_there_is_a_control_plane_on_loopback_and_no_node(commoner):
    folder, become = commoner
    lab = Lab(folder / "lab")
    env = os.environ | {
        "MLCONFORM_CACHE": str(folder / "cache"),
        "MLCONFORM_STATE": str(folder),
        "HOME": str(folder),
    }
    with start_run(lab, "cluster", before=become, env=env):
        kubectl = Kubectl(lab)
        assert not kubectl.info["pods"]
        assert not kubectl.get("nodes")["items"]
        assert "without root" in yaml.safe_load(lab.target_file.read_text())["notes"][0]
        kubectl.apply(manifest("kueue.x-k8s.io/v1beta2", "LocalQueue", "queue", clusterQueue="none"))
        kubectl("wait", "--for=condition=Active=False", "localqueue/queue")
        sockets = [each for process in processes_of(lab, "cluster") for each in process.net_connections()]
        assert {each.laddr.ip for each in sockets} == {"127.0.0.1"}


@pytest.mark.full
def test_the_previous_stack_stays_until_the_lab_goes_down(own_lab):
    own_lab.up(["cluster"], stack="previous")
    with own_lab.use(["cluster"]):
        kubectl = Kubectl(own_lab)
        assert (
            kubectl.info["versions"]["kueue"]
            == stack.versions("previous")["kueue"]
            != stack.versions("current")["kueue"]
        )
        kubectl.apply(manifest("kueue.x-k8s.io/v1beta2", "LocalQueue", "queue", clusterQueue="none"))
        kubectl("wait", "--for=condition=Active=False", "localqueue/queue")
    with pytest.raises(UsageError, match="already runs the previous stack"):
        own_lab.up(["cluster"], stack="current")
