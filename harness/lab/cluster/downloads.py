"""Everything that the cluster runs, fetched and built side by side."""

import platform
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path

from harness.core.errors import UsageError
from harness.lab.cluster import debian, images, stack
from harness.lab.install.programs import conda_env
from harness.lab.supervisor.part import Say

KUBERNETES = "1.34.3"
_PACKAGES = (
    *(f"kubernetes-{side}=={KUBERNETES}" for side in ("server", "node", "client")),
    "etcd==3.4.16",
    "runc==1.4.1",
    "cni-plugins==1.3.0",
    "coredns==1.8.4",
)


@dataclass(frozen=True)
class Programs:
    kubernetes: Path
    """A conda prefix."""
    stack: Path

    def __getitem__(self, name: str) -> Path:
        return self.kubernetes / "bin" / name


def install(stack_name: str, say: Say, *, pods: bool) -> Programs:
    if platform.machine() != "x86_64":
        raise UsageError(
            f"The lab's cluster runs on x86_64, and this machine is {platform.machine()}. "
            "Name a cluster of your own with --target FILE."
        )
    pool = ThreadPoolExecutor()
    # The Go build takes longest by far, so it goes first.
    built = pool.submit(stack.build, stack_name, say)
    kubernetes = pool.submit(conda_env, "kubernetes", _PACKAGES, say)
    jobs = [built, kubernetes]
    if pods:
        debian.install(say)
        jobs += [pool.submit(images.archive, image, say) for image in (images.PAUSE, images.PYTHON)]
    pool.shutdown(wait=False)
    for job in wait(jobs, return_when=FIRST_EXCEPTION).done:
        job.result()
    return Programs(kubernetes.result(), built.result())
