"""What a provider is asked to run. The URLs are presigned, so a rented machine never gets a bucket's keys."""

from base64 import urlsafe_b64encode
from dataclasses import dataclass, fields

from harness.core.target import Target
from harness.core.target.policy import Deadline

_BOOTSTRAP = (
    "import base64,os,runpy,tempfile,urllib.request as web;"
    'path=tempfile.mkdtemp()+"/job.pyz";'
    'web.urlretrieve(base64.urlsafe_b64decode(os.environ["MLC_PROGRAM"]).decode(),path);'
    'runpy.run_path(path,run_name="__main__")'
)
COMMAND = ("python3", "-c", _BOOTSTRAP)


def _shell_safe(url: str) -> str:
    return urlsafe_b64encode(url.encode()).decode()


@dataclass(frozen=True)
class Limits:
    queued: Deadline
    throttled: Deadline
    unhealthy: Deadline
    setup: Deadline
    stall: Deadline
    job: Deadline
    request_seconds: float = 30

    @classmethod
    def of(cls, target: Target) -> "Limits":
        spans = {
            one.name: target.deadline(f"provider.{one.name}") for one in fields(cls) if one.type is Deadline
        }
        return cls(**spans, request_seconds=target.deadline("request").seconds)


@dataclass(frozen=True)
class ResourceSpec:
    name: str  # already in the ledger
    gpu: str
    max_usd_per_hour: float
    limits: Limits
    program_url: str

    @property
    def command(self) -> list[str]:
        """What to run in a container that has `python3`."""
        return list(COMMAND)

    def resource_name(self, attempt: int) -> str:
        """The name for what is rented at this attempt, counted from 0."""
        return f"{self.name}-r{attempt}" if attempt else self.name

    def variables(self, role: str) -> dict[str, str]:
        return {
            "MLC_PROGRAM": _shell_safe(self.program_url),
            "MLC_ROLE": role,
            # NVIDIA's own images set this, so that the container is given the CUDA driver's library.
            "NVIDIA_DRIVER_CAPABILITIES": "compute,utility",
        }


@dataclass(frozen=True)
class JobSpec(ResourceSpec):
    """One job for a provider to run on a GPU of the class `gpu`. Its `name` is already in the ledger, and its
    URLs are presigned.
    """

    order_url: str
    heartbeat_url: str
    result_url: str

    @property
    def env(self) -> dict[str, str]:
        """With these variables `command` runs the job once and leaves its result at `result_url`."""
        return {**self.variables("once"), "MLC_ORDER": _shell_safe(self.order_url)}


@dataclass(frozen=True)
class ServeSpec(ResourceSpec):
    adapter_url: str
    base_model: str = "mlconform-tiny"
    adapter: str = "mlconform-tiny-lora"
