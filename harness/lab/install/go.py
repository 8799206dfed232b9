"""Programs built from the `tool` lines of a go.mod, with the files that their modules ship."""

import os
import re
import shutil
import subprocess
import time
from collections import deque
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from harness.core.errors import Inconclusive
from harness.core.paths import cache_dir
from harness.lab.install.programs import alone_in, cached, conda_env, run
from harness.lab.supervisor.part import Say

_GO = "go-nocgo==1.26.3"
# Unoptimised code builds in a third of the time, and these programs mostly wait.
_FLAGS = ("-trimpath", "-buildvcs=false", "-gcflags=all=-N -l -dwarf=false", "-ldflags=-s -w")
_TO_COMPILE = "{{if .Stale}}{{.ImportPath}}\t{{len .Deps}}{{range .GoFiles}}\t{{$.Dir}}/{{.}}{{end}}{{end}}"
# Reading a package that it depends on costs the compiler as much as so many bytes of source, in Kueue's build.
_BYTES_PER_DEPENDENCY = 400
# The first packages wait for each other, so the share of the time is this power of the share of the cost.
_SLOW_START = 0.8

Files = Mapping[str, tuple[str, str]]


class Tool(NamedTuple):
    name: str
    package: str
    title: str


class BuildProgress:
    """Goes by what each package costs. The last ones are small, but slow for all that they import."""

    def __init__(self, costs: Mapping[str, int]) -> None:
        self._waiting = dict(costs)
        self._done = 0

    def note(self, package: str) -> None:
        self._done += self._waiting.pop(package, 0)

    def after(self, seconds: float) -> str:
        if not (left := sum(self._waiting.values())):
            return "linking"
        share = (max(self._done, 1) / (self._done + left)) ** _SLOW_START
        minutes = seconds * (1 - share) / share / 60
        estimate = f"about {round(minutes)} min" if minutes > 0.75 else "under a minute"
        return f"{share:.0%}, {estimate} left"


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
    files: Files | None = None,
    optimised: bool = False,
) -> Path:
    """A folder whose `bin` holds the tools of `source/go.mod`, made once for each content of that file.

    `files` maps a place in that folder to a module, and the folder in it that is copied there.
    `optimised` is for code whose stack limits hold only then.
    """
    flags = [flag.replace("-N -l ", "") if optimised else flag for flag in _FLAGS]

    def make(folder: Path) -> None:
        _compile(folder / "bin", source, ["tool"], title or name, flags, say)
        _copy(files or {}, source, folder, say)

    return cached(name, [_GO, *flags, (source / "go.mod").read_text()], make, say)


def build_some(
    name: str, source: Path, tools: Sequence[Tool], say: Say, *, files: Files, tags: Sequence[str] = ()
) -> Path:
    """As `build`, for a go.mod of whose tools a run needs only some. Its `bin` gains those that it lacks."""
    flags = [*_FLAGS, f"-tags={','.join(tags)}"]
    recipe = [_GO, *flags, (source / "go.mod").read_text(), repr(sorted(files.items()))]
    folder = cached(name, recipe, lambda folder: _copy(files, source, folder, say), say)

    def lacking() -> list[Tool]:
        return [tool for tool in tools if not (folder / "bin" / tool.name).exists()]

    if lacking():
        with alone_in(folder, name, say):
            if wanted := lacking():
                title = " and ".join(
                    filter(None, [", ".join(t.title for t in wanted[:-1]), wanted[-1].title])
                )
                _compile(folder / "unfinished", source, [tool.package for tool in wanted], title, flags, say)
                (folder / "bin").mkdir(exist_ok=True)
                for tool in wanted:
                    (folder / "unfinished" / Path(tool.package).name).rename(folder / "bin" / tool.name)
    return folder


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


def _copy(files: Files, source: Path, folder: Path, say: Say) -> None:
    if not (modules := sorted({module for module, _ in files.values()})):
        return
    go, env = toolchain(say)
    run([go, "mod", "download", *modules], cwd=source, env=env)
    found = run([go, "list", "-m", "-f", "{{.Dir}}", *modules], cwd=source, env=env).splitlines()
    homes = dict(zip(modules, found, strict=True))
    for place, (module, inside) in files.items():
        shutil.copytree(Path(homes[module], inside), folder / place, copy_function=shutil.copyfile)


def _compile(
    programs: Path, source: Path, packages: list[str], title: str, flags: list[str], say: Say
) -> None:
    go, env = toolchain(say)
    say(f"Downloading the Go modules of {title} (once)")
    # Go downloads as many modules at once as it believes it has cores.
    listing = [str(go), "list", *flags, "-deps", "-f", _TO_COMPILE, *packages]
    rows = run(listing, cwd=source, env=env | {"GOMAXPROCS": "16"}).splitlines()
    if not rows:  # a go.mod that is there only for its modules' files
        return
    costs = {
        name: int(dependencies) * _BYTES_PER_DEPENDENCY + sum(Path(file).stat().st_size for file in files)
        for name, dependencies, *files in (row.split("\t") for row in rows)
    }
    progress = BuildProgress(costs)
    say(f"Building {title} (once)")
    argv = [str(go), "build", "-v", *flags, "-o", f"{programs}/", *packages]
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
