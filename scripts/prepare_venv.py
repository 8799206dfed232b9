"""Makes or updates `.venv` from a lock file. It runs on a bare Python, and is instant when nothing changed."""

import fcntl
import hashlib
import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"


def run(*command: object) -> None:
    if subprocess.run([str(word) for word in command], stdout=sys.stderr).returncode:
        sys.exit(f"Could not prepare {VENV}: the lines above say why.")


def install_venv_module() -> None:
    """Debian and Ubuntu ship this part of Python as a package of its own."""
    if importlib.util.find_spec("ensurepip") or not shutil.which("apt-get"):
        return
    package = f"python3.{sys.version_info.minor}-venv"
    if os.geteuid():
        sys.exit(
            f"This Python cannot make {VENV}. Use sudo this once, or run: sudo apt-get install {package}"
        )
    print(f"Installing {package}, which this Python lacks.", file=sys.stderr, flush=True)
    apt = ("env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq")
    run(*apt, "update")
    run(*apt, "install", "--no-install-recommends", package)


def prepare(lock: Path) -> None:
    wanted = hashlib.sha256(
        lock.read_bytes() + (ROOT / "pyproject.toml").read_bytes() + bytes(ROOT)
    ).hexdigest()
    stamp, python = VENV / f".{lock.name}.installed", VENV / "bin" / "python"
    VENV.mkdir(exist_ok=True)
    # The folder is the lock, so that a user can run from a .venv that root has prepared.
    guard = os.open(VENV, os.O_RDONLY)
    fcntl.flock(guard, fcntl.LOCK_EX)
    if python.exists() and stamp.exists() and stamp.read_text() == wanted:
        return
    if not os.access(VENV, os.W_OK):
        sys.exit(f"{VENV} needs updating, and belongs to {VENV.owner()}. Use sudo this once, or remove it.")
    install_venv_module()
    print(f"Preparing {VENV} from {lock.name}. This happens once.", file=sys.stderr, flush=True)
    run(sys.executable, "-m", "venv", VENV)
    pip = (python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-deps")
    run(*pip, "--no-compile", "--requirement", lock)  # pip compiles on one core
    run(*pip, "--editable", ROOT)
    # Some packages ship files that do not compile, which pip passes over too.
    subprocess.run([python, "-Wignore", "-m", "compileall", "-qq", "-j0", VENV / "lib", ROOT / "harness"])
    stamp.write_text(wanted)


try:
    prepare(ROOT / sys.argv[1])
except OSError as error:
    sys.exit(f"Could not prepare {VENV}: {error.strerror}.")
