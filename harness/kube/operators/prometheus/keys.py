"""The target's keys for the monitoring system."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from harness.core.target.fields import NAME, ExistingPath, Section, Text, Url, VariableName, spelled_like


class MonitoringSettings(Section):
    service: (
        Annotated[str, spelled_like("namespace/name:9090", rf"{NAME}/{NAME}:[\w-]+(/[\w./-]*)?")] | None
    ) = Field(
        None,
        description="The Service of a Prometheus API, as `namespace/name:port[/path]`. Default: one is found",
    )
    url: Url | None = Field(
        None, description="Or its URL, for one that needs a token or is outside the cluster"
    )
    token_env: VariableName | None = Field(
        None, description="The variable that holds the bearer token for `url`"
    )
    ca_file: ExistingPath | None = Field(
        None, description="The authority that signed the certificate of `url`"
    )
    monitor_labels: dict[str, Text] | None = Field(
        None, description="Labels for the ServiceMonitor. Default: those that a Prometheus object selects"
    )

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if self.service and self.url:
            raise ValueError("needs service or url, and not both")
        if (self.token_env or self.ca_file) and not self.url:
            raise ValueError("token_env and ca_file need url, since the API server passes no token on")
        return self


class MonitoringKeys(Section):
    monitoring: MonitoringSettings = Field(default_factory=MonitoringSettings.model_construct)
