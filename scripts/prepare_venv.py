"""Makes or updates `.venv` from a lock file. It runs on a bare Python, and is instant when nothing changed."""

import fcntl
import hashlib
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"


def run(*command: object) -> None:
    if subprocess.run([str(word) for word in command], stdout=sys.stderr).returncode:
        sys.exit(f"Could not prepare {VENV}. On Debian or Ubuntu, check that python3-venv is installed.")


def prepare(lock: Path) -> None:
    wanted = hashlib.sha256(
        lock.read_bytes() + (ROOT / "pyproject.toml").read_bytes() + bytes(ROOT)
    ).hexdigest()
    stamp, python = VENV / f".{lock.name}.installed", VENV / "bin" / "python"
    VENV.mkdir(exist_ok=True)
    with (VENV / ".preparing").open("w") as guard:
        fcntl.flock(guard, fcntl.LOCK_EX)
        if python.exists() and stamp.exists() and stamp.read_text() == wanted:
            return
        print(f"Preparing {VENV} from {lock.name}. This happens once.", file=sys.stderr, flush=True)
        run(sys.executable, "-m", "venv", VENV)
        pip = (python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-deps")
        run(*pip, "--no-compile", "--requirement", lock)  # pip compiles on one core
        run(*pip, "--editable", ROOT)
        # Some packages ship files that do not compile, which pip passes over too.
        subprocess.run([python, "-Wignore", "-m", "compileall", "-qq", "-j0", VENV / "lib", ROOT / "harness"])
        stamp.write_text(wanted)


prepare(ROOT / sys.argv[1])
