"""What the probes learned of the accelerators, their drivers and their exporter."""

from dataclasses import dataclass, field

from harness.kube.operators.devices.versions import Advertised


@dataclass(slots=True)
class Exporter:
    name: str  # of its DaemonSet, with the namespace
    namespace: str
    selector: str
    port: int


@dataclass(slots=True)
class NodeVersions:
    advertised: Advertised
    container_runtime: str | None


@dataclass(slots=True)
class DeviceFacts:
    exporter: Exporter | None = None
    versions: dict[str, NodeVersions] = field(default_factory=dict)  # by node
    slices_hidden: bool = False
    hosts_with_two: list[str] = field(default_factory=list)  # that do not share their devices between pods
