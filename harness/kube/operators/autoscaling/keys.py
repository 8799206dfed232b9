"""The target's keys for what scales pods and nodes."""

from typing import Any, Literal

from pydantic import Field

from harness.core.target.fields import Section, Text


class PodAutoscalerSettings(Section):
    api: Literal["keda", "custom", "external"] | None = Field(
        None, description="What gives the HPA its metric. Default: the first of these that the cluster has"
    )
    metric: str | None = Field(
        None,
        description="The name under which your adapter serves `mlconform_requests_waiting`, if it renames it",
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


class AutoscalingKeys(Section):
    pod_autoscaler: PodAutoscalerSettings = Field(default_factory=PodAutoscalerSettings.model_construct)
    scale_test: ScaleTest | None = None
