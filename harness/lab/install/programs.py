"""Pinned programs in the cache folder. Each is made once, under a lock, and counts only when finished."""

import hashlib
import os
import shutil
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from harness.core.errors import Inconclusive
from harness.core.paths import cache_dir
from harness.lab.supervisor.layout import can_lock, locked
from harness.lab.supervisor.part import Say

_TURNS: dict[Path, threading.Lock] = {}


def cached(name: str, recipe: Iterable[str], make: Callable[[Path], object], say: Say) -> Path:
    """The folder that `make` filled for this recipe.

    An unfinished folder is emptied and made again; what is slow resumes from its own tool's cache.
    """
    digest = hashlib.sha256("\n".join(recipe).encode()).hexdigest()[:10]
    folder = cache_dir() / f"{name}-{digest}"
    finished = folder / ".finished"
    if not finished.exists():
        with alone_in(folder, name, say):
            if not finished.exists():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                make(folder)
                finished.touch()
    return folder


@contextmanager
def alone_in(folder: Path, name: str, say: Say) -> Iterator[None]:
    """A block in which nobody else writes to this folder of the cache."""
    lock = cache_dir() / "locks" / folder.name
    # Components that share a build take turns in silence: only another process is worth a word.
    with _TURNS.setdefault(folder, threading.Lock()):
        try:
            lock.parent.mkdir(parents=True, exist_ok=True)
            if not can_lock(lock):
                say(f"Waiting for another install of {name}")
        except OSError as error:
            raise Inconclusive(
                f"It cannot write to {cache_dir()}: {error.strerror}. "
                "Set MLCONFORM_CACHE to a folder of your own."
            ) from error
        with locked(lock):
            yield


def run(
    argv: Sequence[str | Path],
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    stdin: str = "",
) -> str:
    """Runs a program to its end and returns what it printed, or fails in its own words."""
    done = subprocess.run(
        argv, cwd=cwd, env={**os.environ, **(env or {})}, input=stdin, capture_output=True, text=True
    )
    if done.returncode:
        words = "\n  ".join((done.stdout + done.stderr).splitlines()[-15:])
        command = " ".join([Path(argv[0]).name, *map(str, argv[1:])])
        raise Inconclusive(f"`{command[:200]}` exited with status {done.returncode}:\n  {words}")
    return done.stdout


def conda_env(name: str, specs: Sequence[str], say: Say) -> Path:
    """A prefix with these conda-forge packages."""

    def make(prefix: Path) -> None:
        say(f"Installing {name} from conda-forge")
        # In a process of its own, so that the solver's memory and threads go when it is done.
        run(
            [
                sys.executable,
                "-P",
                Path(__file__).with_name("conda.py"),
                cache_dir() / "conda",
                prefix,
                *specs,
            ]
        )

    return cached(name, specs, make, say)


def python_env(name: str, requirements: Sequence[str], say: Say) -> Path:
    """A virtual environment with these PyPI requirements; its programs are in `bin`."""

    def make(prefix: Path) -> None:
        say(f"Installing {name} from PyPI")
        python = prefix / "bin" / "python"
        run([sys.executable, "-m", "venv", prefix])
        run([python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", *requirements])

    return cached(name, [sys.version, sys.base_prefix, *requirements], make, say)


def python_folder(name: str, requirement: str, say: Say) -> Path:
    """One package without its dependencies, for PYTHONPATH. With no pin, the newest as of its first use."""

    def make(prefix: Path) -> None:
        run([sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", prefix, requirement])

    return cached(name, [requirement], make, say)
