"""Makes or updates `.venv` from a lock file. It runs on a bare Python, and is instant when nothing changed."""

import fcntl
import hashlib
import importlib.util
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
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


def install(python: Path, lock: Path) -> None:
    """pip spends most of its time on reading the index, with one core. So several download, and one installs."""
    pip = (python, "-m", "pip", "--quiet", "--disable-pip-version-check")
    pins = [line for line in lock.read_text().splitlines() if line[:1].isalnum()]
    count = min(os.cpu_count() or 1, 4)
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(count) as pool:
        shares = (pins[first::count] for first in range(count))
        list(pool.map(lambda some: run(*pip, "download", "--no-deps", "--dest", folder, *some), shares))
        run(*pip, "install", "--no-deps", "--no-compile", *Path(folder).iterdir())
    run(*pip, "install", "--no-deps", "--editable", ROOT)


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
    install(python, lock)
    # pip would compile on one core. Some packages ship files that do not compile, which it passes over too.
    subprocess.run([python, "-Wignore", "-m", "compileall", "-qq", "-j0", VENV / "lib", ROOT / "harness"])
    stamp.write_text(wanted)


try:
    prepare(ROOT / sys.argv[1])
except OSError as error:
    sys.exit(f"Could not prepare {VENV}: {error.strerror}.")
