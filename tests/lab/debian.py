"""A minimal Debian 12 that holds this checkout, to run commands in or to boot."""

import os
import shutil
import ssl
import subprocess
from pathlib import Path

from harness.lab.install.programs import cached, run
from tests.programs import provide

CHECKOUT = Path(__file__).parents[2]
HOME = "/opt/mlconform"
PACKAGES = ("systemd-sysv", "linux-image-amd64", "python3", "ca-certificates", "sudo")
TOOLS = {"debootstrap": "debootstrap", "mke2fs": "e2fsprogs", "qemu-system-x86_64": "qemu-system-x86"}
PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
# What tells pip, npm, conda and Go how this machine reaches their packages.
REACH = ("SSL_CERT_FILE", "PIP_CERT", "PIP_INDEX_URL", "NODE_EXTRA_CA_CERTS", "GOPROXY")
REACH += ("http_proxy", "https_proxy", "no_proxy")
# pivot_root, since runc cannot work under chroot.
ENTER = f"""
mount --bind "$0" "$0"; cd "$0"
for folder in dev sys; do mount --rbind /$folder $folder; done
mount -t proc proc proc
pivot_root . mnt; umount --lazy /mnt; cd {HOME}; exec "$@"
"""
TRIAL = """
[Service]
Type=oneshot
Environment=HOME=/root
WorkingDirectory={home}
ExecStart=/bin/bash /trial.sh
ExecStopPost=/bin/systemctl poweroff --force
StandardOutput=tty
TTYPath=/dev/ttyS0
[Unit]
After=multi-user.target
"""


class Debian:
    def __init__(self, root):
        self.root = root

    @classmethod
    def made_in(cls, root):
        """It has Python and sudo, a user named `user`, and nothing that the checkout's scripts should bring."""
        assert os.geteuid() == 0 and shutil.which("apt-get"), "Building a Debian takes root and apt."
        if missing := [package for program, package in TOOLS.items() if not shutil.which(program)]:
            run(["apt-get", "update"])
            run(
                ["apt-get", "install", "-y", "--no-install-recommends", *missing],
                env={"DEBIAN_FRONTEND": "noninteractive"},
            )

        def bootstrap(folder):
            run(
                [
                    "debootstrap",
                    "--variant=minbase",
                    f"--include={','.join(PACKAGES)}",
                    "bookworm",
                    folder / "root",
                ]
            )
            run(["chroot", folder / "root", "apt-get", "clean"])

        run(["cp", "-a", cached("debian-12", PACKAGES, bootstrap, print) / "root", root])
        machine = cls(root)
        machine.copy_checkout()
        shutil.copy("/etc/resolv.conf", root / "etc")
        shutil.copy(ssl.get_default_verify_paths().cafile, root / "etc/ssl/certs/ca-certificates.crt")
        (root / "etc/apt/apt.conf.d/50reach").write_text(run(["apt-config", "dump", "--no-empty", "Acquire"]))
        machine.must("useradd --create-home user")
        return machine

    def copy_checkout(self):
        provide("git")
        listing = ["git", "-c", "safe.directory=*", "ls-files", "-z", "-co", "--exclude-standard"]
        for name in run(listing, cwd=CHECKOUT).split("\0"):
            if (CHECKOUT / name).is_file():
                place = self.root / HOME.lstrip("/") / name
                place.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(CHECKOUT / name, place)

    def lend(self, *builds, home="root"):
        """Copies folders of this machine's cache, which would take minutes to make again."""
        cache = self.root / home / ".cache/mlconform"
        cache.mkdir(parents=True, exist_ok=True)
        run(["cp", "-a", *builds, cache])

    def run(self, script, user="root"):
        """On this machine's kernel and network. Whatever the script leaves running ends with it."""
        variables = {name: os.environ[name] for name in REACH if name in os.environ}
        variables |= {"PATH": PATH, "HOME": "/root" if user == "root" else f"/home/{user}", "LANG": "C.UTF-8"}
        become = ["setpriv", f"--reuid={user}", f"--regid={user}", "--init-groups"]
        apart = ["unshare", "--mount", "--pid", "--kill-child", "sh", "-ec", ENTER, self.root]
        return _output_of([*apart, *become, "bash", "-ec", script], env=variables)

    def must(self, script, user="root"):
        ended = self.run(script, user)
        assert ended.returncode == 0, ended.stdout
        return ended.stdout

    def boot(self, script, console):
        """Runs a script as a service in a virtual machine with no network. Returns what the console showed."""
        (self.root / "trial.sh").write_text(script)
        (self.root / "etc/systemd/system/trial.service").write_text(TRIAL.format(home=HOME))
        disk = self.root.with_name("disk")
        run(["mke2fs", "-q", "-F", "-t", "ext4", "-d", self.root, disk, "12G"])
        kernel = "root=/dev/vda rw console=ttyS0 quiet panic=-1 mitigations=off"
        kernel += " systemd.wants=trial.service systemd.mask=serial-getty@ttyS0.service"
        options = {
            "-accel": "tcg",
            # The guest's clock counts its instructions, so its deadlines hold however slow or busy this machine is.
            "-icount": "shift=0",
            "-cpu": "Nehalem",
            "-smp": "1",  # With that clock, a second one never starts.
            "-m": "5120",
            "-nic": "none",
            "-display": "none",
            "-serial": f"file:{console}",
            "-drive": f"file={disk},format=raw,if=virtio,cache=unsafe",
            "-kernel": self.root / "vmlinuz",
            "-initrd": self.root / "initrd.img",
            "-append": kernel,
        }
        words = [word for option in options.items() for word in option]
        try:
            ended = _output_of(["setpriv", "--pdeathsig=KILL", "qemu-system-x86_64", "-no-reboot", *words])
        finally:
            disk.unlink()
        assert ended.returncode == 0, ended.stdout
        return console.read_text(errors="replace")


def _output_of(argv, **options):
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.run(argv, **streams, **options, text=True, timeout=2 * 3600)
