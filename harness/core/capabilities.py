"""What a case can need, and what a probe found out about it."""

from dataclasses import dataclass
from enum import StrEnum

from harness.core import registry
from harness.core.errors import Missing, Skip
from harness.core.support.documents import nearest


class Need(StrEnum):
    """The built-in capabilities, the most basic first, for `needs` and `prefers`.

    Any other is a string that an operator or an area registers. docs/reference.md says what each means.
    """

    CLUSTER = "cluster"  # implied by any of the cluster's fixtures
    PODS = "pods"
    KUEUE = "kueue"
    OWN_QUEUES = "own_queues"
    TRAINER = "trainer"
    JOBSET = "jobset"
    KUBERAY = "kuberay"
    TRAINING_OPERATOR = "training_operator"
    MPI_OPERATOR = "mpi_operator"
    ACCELERATOR = "accelerator"
    DEVICE = "device"
    RWX_STORAGE = "rwx_storage"
    TWO_NODES = "two_nodes"
    TWO_POOLS = "two_pools"
    KUEUE_CONFIG = "kueue_config"
    PODS_READY_TIMEOUT = "pods_ready_timeout"
    HAMI = "hami"
    KSERVE = "kserve"
    LWS = "lws"
    DRA = "dra"
    TORCH = "torch"
    OWN_RUNTIME = "own_runtime"
    EVICTION = "eviction"
    SPARE_NODE = "spare_node"
    NODE_POWER = "node_power"

    GATEWAY = "gateway"
    MONITORING = "monitoring"
    POD_AUTOSCALER = "pod_autoscaler"
    NODE_AUTOSCALER = "node_autoscaler"
    DEVICE_METRICS = "device_metrics"
    DRIVER_VERSIONS = "driver_versions"
    TWO_DEVICES = "two_devices"
    SANDBOX = "sandbox"

    HOTLOAD = "hotload"
    HOTLOAD_STORAGE = "hotload_storage"
    HOTLOAD_CHECKPOINTS = "hotload_checkpoints"
    HOTLOAD_CREATE = "hotload_create"
    HOTLOAD_DEPLOYMENT = "hotload_deployment"
    HOTLOAD_CONTROL_PLANE = "hotload_control_plane"
    HOTLOAD_NEW_SNAPSHOTS = "hotload_new_snapshots"

    FINETUNE = "finetune"
    FINETUNE_LORA = "finetune_lora"
    FINETUNE_CLI = "finetune_cli"
    FINETUNE_CLUSTER = "finetune_cluster"

    PROVIDER = "provider"
    PROVIDER_STORAGE = "provider_storage"
    PROVIDER_SCALE_TO_ZERO = "provider_scale_to_zero"
    PROVIDER_SERVING = "provider_serving"

    ENDPOINT = "endpoint"


def sections() -> list[str]:
    """The sections that a target may have. Each has a driver."""
    return ["cluster", "hotload", "finetune", "provider", "endpoint", *registry.added(registry.AREAS)]


def section_of(need: str) -> str:
    """The section of the target, and so the driver, that answers for a need."""
    return next((name for name in sections() if f"{need}_".startswith(f"{name}_")), "cluster")


def registered_needs() -> list[str]:
    """Ours, and those that an installed operator or area probes for. This imports them."""
    probed = [name for one in registry.load_all(registry.OPERATORS).values() for name in one.probes]
    for area in registry.added(registry.AREAS):
        probed += [area, *registry.load(registry.AREAS, area).capabilities]
    return list(dict.fromkeys([*Need, *probed]))


def as_need(name: str) -> str:
    """A `Need` if it is one, and else the name, which an operator or an area must have registered."""
    if name in set(Need):
        return Need(name)
    if name not in registered_needs():
        raise ValueError(f"is not a capability. {nearest(name, registered_needs())}")
    return name


class State(StrEnum):
    PRESENT = "present"
    ABSENT = "absent"  # the server or the target said so
    UNKNOWN = "unknown"  # 401, 403, 5xx, a timeout
    DEAD = "dead"  # installed, and seen not to work


@dataclass(frozen=True)
class Capability:
    """What a probe found. Make one with `present` or `absent`.

    One that differs by variant is named like `provider[runpod]`.
    """

    name: str
    state: State
    evidence: str
    version: str | None = None
    remedy: str | None = None
    why: Missing | None = None


def present(name: str, evidence: str, version: str | None = None) -> Capability:
    """A probe's answer that a capability is there. `doctor` and the report show `evidence` and `version`."""
    return Capability(str(name), State.PRESENT, evidence, version)


def absent(name: str, evidence: str, remedy: str, why: Missing = Missing.ABSENT) -> Capability:
    """A probe's answer that a capability is known to be missing, so that the cases that need it skip.

    `evidence` says what was seen, and `remedy` is a sentence on how to get it. A probe that could not tell must
    not answer so: it lets the error through, and those cases are then an `error`.
    """
    return Capability(str(name), State.ABSENT, evidence, remedy=remedy, why=why)


def skipped(name: str, skip: Skip) -> Capability:
    evidence, _, remedy = str(skip).rpartition(". ")
    return absent(name, evidence, remedy, skip.why)


def unknown(name: str, evidence: str) -> Capability:
    return Capability(str(name), State.UNKNOWN, evidence)
