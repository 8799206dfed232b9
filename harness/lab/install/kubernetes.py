"""Kubernetes' own programs, from conda-forge."""

import platform
from dataclasses import dataclass
from pathlib import Path

from harness.core.errors import UsageError
from harness.lab.install.programs import conda_env
from harness.lab.supervisor.part import Say

VERSION = "1.34.3"
_PACKAGES = (
    *(f"kubernetes-{side}=={VERSION}" for side in ("server", "node", "client")),
    "etcd==3.4.16",
    "runc==1.4.1",
    "cni-plugins==1.3.0",
    "coredns==1.8.4",
)


@dataclass(frozen=True)
class KubernetesPrograms:
    prefix: Path

    def __getitem__(self, name: str) -> Path:
        return self.prefix / "bin" / name


def require_supported_machine() -> None:
    if platform.machine() != "x86_64":
        raise UsageError(
            f"The lab's cluster runs on x86_64, and this machine is {platform.machine()}. "
            "Name a cluster of your own with --target FILE."
        )


def install(say: Say) -> KubernetesPrograms:
    return KubernetesPrograms(conda_env("kubernetes", _PACKAGES, say))
