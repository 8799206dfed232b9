"""The target's keys for the accelerator exporter."""

from pydantic import Field

from harness.core.target.fields import NamespacedName, Port, Section


class DeviceMetricsSettings(Section):
    daemon_set: NamespacedName | None = Field(
        None, description="The accelerator exporter, as `namespace/name`. Default: DCGM's or AMD's is found"
    )
    port: Port | None = Field(None, description="Its port. Default: the one that its pods declare")
    from_monitoring: bool = Field(
        False, description="Read the monitoring system, and not the exporter itself"
    )


class DeviceKeys(Section):
    device_metrics: DeviceMetricsSettings = Field(default_factory=DeviceMetricsSettings.model_construct)
