"""The programs that conda-forge lacks, unpacked from the system's packages and never installed."""

import shlex
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from harness.core.errors import Inconclusive
from harness.lab.install.programs import cached, run
from harness.lab.supervisor.part import Say

_PACKAGES = ("containerd", "busybox-static", "iptables", "libxtables12", "libnftnl11", "libmnl0")
_PROGRAMS = ("containerd", "containerd-shim-runc-v2", "ctr", "busybox")
_IPTABLES = ("iptables", "iptables-save", "iptables-restore")


def install(say: Say) -> Path:
    """A folder whose `bin` holds containerd, ctr, a static busybox and iptables."""

    def make(folder: Path) -> None:
        (folder / "bin").mkdir()
        if shutil.which("apt-get") and shutil.which("dpkg"):
            say("Downloading containerd, busybox and iptables")
            _from_packages(folder)
        else:
            _borrow(folder / "bin")

    return cached("system", _PACKAGES, make, say)


def unpack(packages: Sequence[str], root: Path, *, with_needs: bool = False) -> None:
    """Lays out packages under `root`, for any user. `with_needs` adds those that they need and the system lacks."""
    work = root.with_name("apt")
    for folder in ("lists", "archives"):
        (work / folder / "partial").mkdir(parents=True)
    # The system's hooks would clean or refresh the system's own folders.
    hooks = ("Pre-Invoke", "Post-Invoke", "Post-Invoke-Success")
    (work / "apt.conf").write_text("".join(f"#clear APT::Update::{hook};\n" for hook in hooks))
    settings = (f"Dir::Cache={work}", "APT::Sandbox::User=root", "Debug::NoLocking=true")
    apt = ["apt-get", "-q", "-c", str(work / "apt.conf"), *(f"-o{setting}" for setting in settings)]
    fetch = (
        ["install", "-y", "--download-only", "--no-install-recommends", "--reinstall"]
        if with_needs
        else ["download"]
    )
    try:
        run([*apt, *fetch, *packages], cwd=work)
    except Inconclusive:
        # The system's package lists are missing or stale. Fetch a private copy.
        apt.append(f"-oDir::State::Lists={work / 'lists'}")
        run([*apt, "update"], cwd=work)
        run([*apt, *fetch, *packages], cwd=work)
    for package in work.glob("**/*.deb"):
        run(["dpkg", "-x", package, root])
    shutil.rmtree(work)


def _from_packages(folder: Path) -> None:
    root = folder / "root"
    unpack(_PACKAGES, root)
    for program in _PROGRAMS:
        next(root.glob(f"**/bin/{program}")).rename(folder / "bin" / program)
    multi = next(root.glob("**/xtables-nft-multi"))
    libraries = ":".join({str(library.parent) for library in root.glob("**/lib*.so.*")})
    extensions = next(root.glob("**/libxt_standard.so")).parent
    settings = f"LD_LIBRARY_PATH={shlex.quote(libraries)} XTABLES_LIBDIR={shlex.quote(str(extensions))}"
    for name in _IPTABLES:
        (folder / "bin" / name).write_text(
            f'#!/bin/sh\n{settings} exec {shlex.quote(str(multi))} {name} "$@"\n'
        )
        (folder / "bin" / name).chmod(0o755)


def _borrow(programs: Path) -> None:
    found = {name: shutil.which(name) for name in (*_PROGRAMS, *_IPTABLES)}
    if missing := [name for name, path in found.items() if not path]:
        raise Inconclusive(
            f"This machine has no apt, and these programs are not on PATH: {', '.join(missing)}. "
            "Install containerd, iptables and a statically linked busybox with its package manager."
        )
    # ldd succeeds only on a program that needs libraries, which an image would not have.
    if subprocess.run(["ldd", str(found["busybox"])], capture_output=True).returncode == 0:
        raise Inconclusive(f"{found['busybox']} is not statically linked. Put one that is first on PATH.")
    for name, path in found.items():
        (programs / name).symlink_to(str(path))
