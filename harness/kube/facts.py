"""What the probes learned about a cluster that its cases need again."""

from dataclasses import dataclass, field

from harness.kube.objects import Object


@dataclass
class Facts:
    served: dict[str, str] = field(default_factory=dict)  # group to version
    versions: dict[str, str] = field(default_factory=dict)
    openshift: bool = False
    override_field: str | None = None
    mismatch: str | None = None  # why this Kueue and this Trainer cannot work together
    kueue_config: Object | None = None
    pods_ready_seconds: float | None = None
    pools: list[dict[str, str]] = field(default_factory=list)  # two node labels that no node has both of
    accelerators: int = 0  # how many a run may hold at once
    sandbox_error: str | None = None
