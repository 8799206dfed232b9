"""The keys under `cluster` that the platform's services have: C60 to C68."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from harness.core.target.fields import ExistingPath, Section, Text, Url, VariableName

_PART = "[a-z0-9]([a-z0-9.-]*[a-z0-9])?"
Port = Annotated[int, Field(ge=1, le=65535)]


def _spelled(pattern: str, example: str) -> Any:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"must be written like {example}")
        return text

    return AfterValidator(check)


class GatewaySettings(Section):
    name: Annotated[str, _spelled(f"{_PART}/{_PART}", "namespace/name")] | None = Field(
        None, description="An existing Gateway that C60 attaches its route to, as `namespace/name`"
    )
    listener: str | None = Field(
        None, description="Its listener. Default: the first for HTTP, else for HTTPS"
    )
    class_name: Annotated[str, _spelled(_PART, "istio")] | None = Field(
        None, description="Or the class of a new Gateway, which may get a public address that bills"
    )
    port: Port = Field(80, description="The port of a new Gateway's listener")
    address: (
        Annotated[str, _spelled(r"([\w.-]+|\[[\da-fA-F:]+\])(:\d{1,5})?", "host or host:port")] | None
    ) = Field(
        None, description="Where a pod reaches the Gateway, if not at the address and port that it states"
    )

    @model_validator(mode="after")
    def _names_one(self) -> Self:
        if bool(self.name) == bool(self.class_name):
            raise ValueError("needs either name, for an existing Gateway, or class_name, for a new one")
        return self


class MonitoringSettings(Section):
    service: (
        Annotated[str, _spelled(rf"{_PART}/{_PART}:[\w-]+(/[\w./-]*)?", "namespace/name:9090")] | None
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


class PodAutoscalerSettings(Section):
    api: Literal["keda", "custom", "external"] | None = Field(
        None, description="What gives the HPA its metric. Default: the first of these that the cluster has"
    )
    metric: str | None = Field(
        None,
        description="The name under which your adapter serves `mlconform_requests_waiting`, if it renames it",
    )


class DeviceMetricsSettings(Section):
    daemon_set: Annotated[str, _spelled(f"{_PART}/{_PART}", "namespace/name")] | None = Field(
        None, description="The accelerator exporter, as `namespace/name`. Default: DCGM's or AMD's is found"
    )
    port: Port | None = Field(None, description="Its port. Default: the one that its pods declare")
    from_monitoring: bool = Field(
        False, description="Read the monitoring system, and not the exporter itself"
    )


class ScaleTest(Section):
    node_selector: dict[str, Text] = Field(
        min_length=1, description="The labels of the pool that C62 makes grow"
    )
    tolerations: list[dict[str, Any]] = Field([], description="For that pool's taints")
    max_nodes: int = Field(ge=1, description="The most nodes that may be added. C62 asks for one")
    accelerators_per_node: int = Field(
        8, ge=1, description="What a node counts against `spending.max_gpu_hours`"
    )
    usd_per_node_hour: float | None = Field(
        None, gt=0, description="What it counts against `spending.max_usd`"
    )
