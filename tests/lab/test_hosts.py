"""The lab on machines whose programs differ from this one's."""

import shutil

import pytest

from harness.core.errors import Inconclusive, UsageError
from harness.lab.cluster import images
from harness.lab.install import debian, kubernetes
from harness.lab.lab import REQUIRE_NODES
from tests.lab.kubectl import Kubectl

# containerd takes runc's error from the file that it names with --log.
FAILING_RUNC = """#!/bin/sh
while [ "$1" != --log ]; do shift || exit 1; done
echo '{"level": "error", "msg": "cpu.weight: no such file or directory"}' > "$2"
exit 1
"""


@pytest.fixture
def system(tmp_path, monkeypatch):
    """The `bin` of containerd and busybox, as a copy in a cache that is otherwise the usual one."""
    own = debian.install(print)
    archives = [images.archive(image, print).parent for image in (images.PAUSE, images.PYTHON)]
    cache = tmp_path / "cache"
    shutil.copytree(own / "bin", cache / own.name / "bin", symlinks=True)
    (cache / own.name / ".finished").touch()
    for folder in (kubernetes.install(print).prefix, *archives):
        (cache / folder.name).symlink_to(folder)
    monkeypatch.setenv("MLCONFORM_CACHE", str(cache))
    return cache / own.name / "bin"


@pytest.mark.lab
@pytest.mark.full
def test_a_lab_that_cannot_run_a_pod_is_not_up_and_says_why(system, own_lab):
    (system / "runc").write_text(FAILING_RUNC)
    (system / "runc").chmod(0o755)
    with pytest.raises(Inconclusive, match="This machine cannot run a pod") as refused:
        own_lab.up(["storage"], nodes=1)
    assert "FailedCreatePodSandBox" in str(refused.value)
    assert "cpu.weight: no such file or directory" in str(refused.value)
    assert not own_lab.is_up()


@pytest.mark.lab
@pytest.mark.full
def test_without_apt_a_node_boots_with_a_busybox_that_cannot_move_a_link(
    system, own_lab, tmp_path, monkeypatch
):
    """Ubuntu 22.04 has busybox 1.30, whose `ip link set` does not know `netns`."""
    programs = shutil.move(system, tmp_path / "bin")
    shutil.rmtree(system.parent)
    busybox = (programs / "busybox").read_bytes()
    (programs / "busybox").write_bytes(busybox.replace(b"netns\0", b"nones\0"))
    for name in ("unshare", "nsenter", "mount", "ldd"):
        (programs / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", str(programs))
    with own_lab.use(["storage"], nodes=1):
        assert (debian.install(print) / "bin" / "busybox").resolve() == programs / "busybox"
        assert Kubectl(own_lab).info["pods"]


def test_a_cluster_that_would_have_no_nodes_is_refused_when_they_are_required(own_lab, monkeypatch):
    monkeypatch.setenv(REQUIRE_NODES, "true")
    monkeypatch.setattr("os.geteuid", lambda: 1000)
    with pytest.raises(UsageError, match="The lab would have no nodes"):
        own_lab.up(["storage"])
    assert not own_lab.folder.exists()


def test_a_borrowed_busybox_must_be_static(tmp_path, monkeypatch):
    names = (
        "containerd",
        "containerd-shim-runc-v2",
        "ctr",
        "busybox",
        "iptables",
        "iptables-save",
        "iptables-restore",
    )
    for name in names:
        (tmp_path / name).symlink_to("/bin/sh")
    (tmp_path / "ldd").symlink_to(shutil.which("ldd"))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("MLCONFORM_CACHE", str(tmp_path / "cache"))
    with pytest.raises(Inconclusive, match="busybox is not statically linked"):
        debian.install(print)
