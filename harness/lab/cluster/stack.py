"""Kueue, JobSet and Trainer, built from the Go modules that a stack's go.mod pins."""

import json
import os
import re
import shutil
import subprocess
import time
from collections import deque
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.core.errors import Inconclusive
from harness.core.paths import cache_dir
from harness.lab.install.programs import cached, conda_env, run
from harness.lab.supervisor.part import Say

_GO = "go-nocgo==1.26.3"
# Unoptimised code builds in a third of the time, and these controllers mostly wait.
_FLAGS = ("-trimpath", "-buildvcs=false", "-gcflags=all=-N -l -dwarf=false", "-ldflags=-s -w")


@dataclass(frozen=True)
class Operator:
    module: str
    program: str
    crds: str
    webhooks: str


OPERATORS = {
    "kueue": Operator(
        "sigs.k8s.io/kueue", "kueue", "config/components/crd/bases", "config/components/webhook"
    ),
    "trainer": Operator(
        "github.com/kubeflow/trainer/v2",
        "trainer-controller-manager",
        "manifests/base/crds",
        "manifests/base/webhook",
    ),
    "jobset": Operator(
        "sigs.k8s.io/jobset", "jobset", "config/components/crd/bases", "config/components/webhook"
    ),
}


def _source(stack: str) -> Path:
    return Path(__file__).parents[1] / "stacks" / stack


def versions(stack: str) -> dict[str, str]:
    required = dict(re.findall(r"^\t(\S+) v(\S+)", (_source(stack) / "go.mod").read_text(), re.MULTILINE))
    return {name: required[operator.module] for name, operator in OPERATORS.items()}


def build(stack: str, say: Say) -> Path:
    """A folder with `bin/<program>`, and each operator's own `<name>/crds` and `<name>/webhooks`."""
    source = _source(stack)

    def make(folder: Path) -> None:
        go = conda_env("go", [_GO], say) / "bin" / "go"
        compile_into(folder, source, go, _go_environment(), say)

    return cached(f"stack-{stack}", [_GO, *_FLAGS, (source / "go.mod").read_text()], make, say)


def _go_environment() -> dict[str, str]:
    home = cache_dir() / "go"
    (home / "tmp").mkdir(parents=True, exist_ok=True)
    return {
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


def compile_into(folder: Path, source: Path, go: Path, env: dict[str, str], say: Say) -> None:
    say("Downloading the Go modules of Kueue, JobSet and Trainer (1 GiB, once)")
    # Go downloads as many modules at once as it believes it has cores.
    packages = run(
        [go, "list", "-buildvcs=false", "-deps", "tool"], cwd=source, env=env | {"GOMAXPROCS": "16"}
    ).split()
    say("Building Kueue, JobSet and Trainer (3 to 9 minutes, once)")
    argv = [str(go), "build", "-v", *_FLAGS, "-o", f"{folder / 'bin'}/", "tool"]
    last: deque[str] = deque(maxlen=15)
    with subprocess.Popen(argv, cwd=source, env=os.environ | env, stderr=subprocess.PIPE, text=True) as build:
        said = time.monotonic()
        for count, line in enumerate(build.stderr or (), 1):
            last.append(line)
            if time.monotonic() - said > 15:
                said = time.monotonic()
                say(f"Building Kueue, JobSet and Trainer: {count} of at most {len(packages)} packages")
    if build.returncode:
        raise Inconclusive(f"`go build` exited with status {build.returncode}:\n  {'  '.join(last)}")
    for name, operator in OPERATORS.items():
        module = Path(run([go, "list", "-m", "-f", "{{.Dir}}", operator.module], cwd=source, env=env).strip())
        for kind, path in (("crds", operator.crds), ("webhooks", operator.webhooks)):
            shutil.copytree(module / path, folder / name / kind, copy_function=shutil.copyfile)


def without_etc(kueue: Path, say: Say) -> Path:
    """A copy of Kueue that looks for its metrics certificate under `./etc`.

    No setting moves that path, and without root the lab can mount nothing on `/etc`.
    """

    def make(folder: Path) -> None:
        (folder / "kueue").write_bytes(
            kueue.read_bytes().replace(b"/etc/kueue/metrics/", b"etc//kueue/metrics/")
        )
        (folder / "kueue").chmod(0o755)

    return cached("kueue-without-root", [kueue.parents[1].name], make, say) / "kueue"


def manifests(built: Path, kubectl: Path, say: Say) -> dict[str, list[dict[str, Any]]]:
    """Each operator's CRDs and webhook configurations."""

    def make(folder: Path) -> None:
        import yaml

        loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
        found = {}
        for name in OPERATORS:
            texts = [file.read_text() for file in sorted((built / name / "crds").glob("*_*.yaml"))]
            texts.append(run([kubectl, "kustomize", built / name / "webhooks"]))
            objects = [each for text in texts for each in yaml.load_all(text, loader) if each]
            found[name] = [_undescribed(each) for each in objects if each["kind"] != "Service"]
        (folder / "all.json").write_text(json.dumps(found))

    parsed: dict[str, list[dict[str, Any]]] = json.loads(
        (cached("manifests", [built.name], make, say) / "all.json").read_text()
    )
    return parsed


def _undescribed(value: Any) -> Any:
    """Descriptions are four fifths of a CRD. They validate nothing, and slow the API server's start."""
    if isinstance(value, dict):
        return {k: _undescribed(v) for k, v in value.items() if k != "description" or not isinstance(v, str)}
    return [_undescribed(item) for item in value] if isinstance(value, list) else value
