"""What the probes learned of the monitoring system."""

from dataclasses import dataclass, field


@dataclass(slots=True)
class MonitoringFacts:
    service: str | None = None  # as `cluster.monitoring.service` spells it
    monitor_labels: dict[str, str] = field(default_factory=dict)  # those by which it takes a ServiceMonitor
