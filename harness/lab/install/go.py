"""Programs built from the `tool` lines of a go.mod, with the files that their modules ship."""

import os
import re
import shutil
import subprocess
import time
from collections import deque
from collections.abc import Mapping
from pathlib import Path

from harness.core.errors import Inconclusive
from harness.core.paths import cache_dir
from harness.lab.install.programs import cached, conda_env, run
from harness.lab.supervisor.part import Say

_GO = "go-nocgo==1.26.3"
# Unoptimised code builds in a third of the time, and these programs mostly wait.
_FLAGS = ("-trimpath", "-buildvcs=false", "-gcflags=all=-N -l -dwarf=false", "-ldflags=-s -w")
_SOURCES = "{{.ImportPath}}{{range .GoFiles}}\t{{$.Dir}}/{{.}}{{end}}"


class BuildProgress:
    """Goes by the size of each package's source, since the largest packages come last."""

    def __init__(self, sizes: Mapping[str, int]) -> None:
        self._waiting = dict(sizes)
        self._done = 0

    def note(self, package: str) -> None:
        self._done += self._waiting.pop(package, 0)

    def after(self, seconds: float) -> str:
        """Go does not name what it has in its cache, so a build that resumes ends sooner than this says."""
        left = sum(self._waiting.values())
        minutes = seconds * left / max(self._done, 1) / 60
        return f"{self._done / (self._done + left):.0%}, about {max(1, round(minutes))} min left"


def versions(source: Path) -> dict[str, str]:
    """The version of each module that `source/go.mod` requires."""
    text = (source / "go.mod").read_text()
    return dict(re.findall(r"^(?:\t|require )(\S+) v(\S+)", text, re.MULTILINE))


def build(
    name: str,
    source: Path,
    say: Say,
    *,
    title: str = "",
    files: Mapping[str, tuple[str, str]] | None = None,
    optimised: bool = False,
) -> Path:
    """A folder whose `bin` holds the tools of `source/go.mod`, made once for each content of that file.

    `files` maps a place in that folder to a module, and the folder in it that is copied there.
    `optimised` is for code whose stack limits hold only then.
    """
    flags = [flag.replace("-N -l ", "") if optimised else flag for flag in _FLAGS]

    def make(folder: Path) -> None:
        go, env = toolchain(say)
        _compile(folder / "bin", source, title or name, flags, say)
        for place, (module, inside) in (files or {}).items():
            run([go, "mod", "download", module], cwd=source, env=env)
            home = Path(run([go, "list", "-m", "-f", "{{.Dir}}", module], cwd=source, env=env).strip())
            shutil.copytree(home / inside, folder / place, copy_function=shutil.copyfile)

    return cached(name, [_GO, *flags, (source / "go.mod").read_text()], make, say)


def toolchain(say: Say) -> tuple[Path, dict[str, str]]:
    """Go, and the environment that keeps all its caches in the lab's."""
    home = cache_dir() / "go"
    go = conda_env("go", [_GO], say) / "bin" / "go"
    (home / "tmp").mkdir(parents=True, exist_ok=True)
    return go, {
        "CGO_ENABLED": "0",
        "GOCACHE": str(home / "build"),
        "GOFLAGS": "-mod=readonly -modcacherw",
        "GOGC": "400",
        "GOMODCACHE": str(home / "modules"),
        "GOPATH": str(home),
        "GOROOT": "",
        "GOTMPDIR": str(home / "tmp"),
        "GOTOOLCHAIN": "local",
        "GOWORK": "off",
    }


def _compile(programs: Path, source: Path, title: str, flags: list[str], say: Say) -> None:
    go, env = toolchain(say)
    say(f"Downloading the Go modules of {title} (once)")
    # Go downloads as many modules at once as it believes it has cores.
    listing = [str(go), "list", "-buildvcs=false", "-deps", "-f", _SOURCES, "tool"]
    rows = [row.split("\t") for row in run(listing, cwd=source, env=env | {"GOMAXPROCS": "16"}).splitlines()]
    if not rows:  # a go.mod that is there only for its modules' files
        return
    progress = BuildProgress(
        {name: sum(Path(file).stat().st_size for file in files) for name, *files in rows}
    )
    say(f"Building {title} (some minutes, once)")
    argv = [str(go), "build", "-v", *flags, "-o", f"{programs}/", "tool"]
    last: deque[str] = deque(maxlen=15)
    with subprocess.Popen(argv, cwd=source, env=os.environ | env, stderr=subprocess.PIPE, text=True) as job:
        began = said = time.monotonic()
        for line in job.stderr or ():
            last.append(line)
            progress.note(line.strip())
            if (now := time.monotonic()) - said > 15:
                said = now
                say(f"Building {title}: {progress.after(now - began)}")
    if job.returncode:
        raise Inconclusive(f"`go build` exited with status {job.returncode}:\n  {'  '.join(last)}")
